# With the tools of `make install`, so that their versions are those of `make lint`.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: imports
        name: imports point one way
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
      - id: no-faces
        name: no photos, shards or weights
        entry: These may show or encode real people; version them with DVC.
        language: fail
        files: (?i)\.(jpe?g|png|webp|bmp|tiff?|heic|tar|parquet|safetensors|onnx|pth?)$
        exclude: ^(tests/formats/|docs/demo\.png$)
