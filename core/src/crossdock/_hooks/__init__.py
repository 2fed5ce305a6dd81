"""The plugin interface: hook specifications, discovery of installed plugins, and lazy loading."""
