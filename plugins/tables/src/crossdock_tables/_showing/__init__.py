"""What Handles, notebooks and `info` show of tables, views and Codings."""
