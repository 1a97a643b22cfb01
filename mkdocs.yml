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
      - trees.md
      - counts.md
      - reads.md
      - checks.md
      - ancestors.md
      - changes.md
      - states.md
      - switches.md
      - zones.md
      - annotation.md
      - place.md
      - compare.md
  - Files and pipelines:
      - inputs.md
      - timing-inputs.md
      - annotation-inputs.md
      - results.md
      - batches.md
      - embedding.md
  - Methods:
      - trees-methods.md
      - searches-methods.md
      - lineage-methods.md
      - ancestors-methods.md
      - changes-methods.md
      - states-methods.md
      - switches-methods.md
      - annotation-methods.md
  - Reference:
      - commands.md
      - api.md
      - benchmarks.md
      - architecture.md
