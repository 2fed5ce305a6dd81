site_name: crossdock
site_dir: build/manual
strict: true
use_directory_urls: false
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
markdown_extensions:
  - pymdownx.highlight: {noclasses: true, pygments_style: friendly}
  - pymdownx.superfences
validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [core/src, plugins/*/src]
          options:
            extensions: [tools/reference.py]
            preload_modules: [crossdock_tables, crossdock_map]
            heading_level: 3
            filters: ["!^_", "!^test_"]
            inherited_members: true
            members_order: source
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_signature_annotations: true
            show_source: false
nav:
  - index.md
  - install.md
  - concepts.md
  - Guides:
      - guides/training.md
      - guides/flights.md
      - guides/forecast.md
      - guides/text.md
      - guides/photos.md
      - guides/large.md
      - guides/actors.md
  - Using it:
      - store.md
      - types.md
      - tables.md
      - pandas.md
      - codings.md
      - views.md
      - growing.md
      - joins.md
      - windows.md
      - epochs.md
      - drawing.md
      - streams.md
      - checkpoints.md
      - saving.md
      - transformers.md
      - notebooks.md
      - command-line.md
      - troubleshooting.md
      - coming-from.md
      - performance.md
      - api.md
  - Plugins:
      - plugins/torch.md
      - plugins/tensorflow.md
      - plugins/mxnet.md
      - plugins/xgboost.md
      - plugins/lightgbm.md
      - plugins/jax.md
      - plugins/sklearn.md
      - plugins/polars.md
      - plugins/datasets.md
      - plugins/dask.md
      - plugins/map.md
      - plugins/loader.md
      - plugins/files.md
      - plugins/mpi.md
  - Extending it:
      - tutorial.md
      - extending.md
      - type-plugins.md
      - format.md
      - contributing.md
