site_name: replicafit
strict: true
use_directory_urls: false
hooks: [docs/site.py]
exclude_docs: |
  site.py
  __pycache__
validation:
  anchors: warn
  omitted_files: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            inherited_members: true
            filters: ["!^_"]
            separate_signature: true
            heading_level: 3
            docstring_options: {warnings: false}
markdown_extensions:
  - pymdownx.superfences
  - toc: {permalink: true}
nav:
  - index.md
  - guide.md
  - Fitting: [data.md, measurements.md, method.md, paper.md, clusters.md]
  - Checking: [verdict.md, validation.md]
  - Partons: [partons.md, theory.md]
  - Using an ensemble: [reduction.md, lhapdf.md, export.md, archive.md]
  - Reference: [reference.md, api.md, performance.md, changelog.md, contributing.md]
