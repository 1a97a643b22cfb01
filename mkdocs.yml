site_name: epiarbor
theme: readthedocs
hooks: [scripts/docs_hooks.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_source: false
            show_root_heading: true
            show_root_full_path: false
            extensions: [scripts/docs_signatures.py]
nav:
  - index.md
  - Tutorials:
      - tutorial-bulk.md
      - tutorial-cells.md
      - tutorial-timing.md
  - Guides:
      - trees.md
      - checks.md
      - ancestors.md
      - changes.md
      - place.md
      - timing.md
      - annotation.md
  - Files and pipelines:
      - inputs.md
      - counts.md
      - timing-inputs.md
      - annotation-inputs.md
      - results.md
      - pipelines.md
  - Methods:
      - trees-methods.md
      - lineage-methods.md
      - ancestors-methods.md
      - changes-methods.md
      - timing-methods.md
      - annotation-methods.md
  - Reference:
      - commands.md
      - api.md
      - benchmarks.md
      - architecture.md
