site_name: Margrave
site_description: Fast support vector machines with a certificate of optimality
nav:
  - index.md
  - Installing: install.md
  - Jobs:
      - The command: command.md
      - Raw tables: tables.md
      - Forecasts: forecasts.md
      - Anomalies: anomalies.md
      - Text: text.md
      - Images: images.md
      - Structured outputs: structured.md
  - Estimators:
      - Kernel models: kernel.md
      - Linear models: linear.md
      - Streaming: streaming.md
      - Search: search.md
      - Probabilities and quantiles: probabilities.md
  - Scale:
      - Large data: large.md
      - On a cluster: dask.md
      - On a GPU: gpu.md
  - After the fit:
      - Saving: saving.md
      - Reports: report.md
      - Reasons: reasons.md
      - Drift: drift.md
      - Refitting: refitting.md
      - ONNX: onnx.md
      - With other libraries: ecosystem.md
  - Background:
      - Migration: migration.md
      - LIBSVM and LIBLINEAR: libsvm.md
      - How an SVM works: how-it-works.md
      - Benchmarks: benchmarks.md
      - Benchmarks of tables: benchmarks/tables.md
      - Benchmarks of searches: benchmarks/search.md
      - Benchmarks of large data: benchmarks/large.md
      - Benchmarks of reports: benchmarks/report.md
      - Benchmarks of forecasts and anomalies: benchmarks/series.md
      - Benchmarks of linear models: benchmarks/linear.md
      - Benchmarks of text: benchmarks/text.md
      - Benchmarks of structured outputs: benchmarks/structured.md
      - Benchmarks of files, refits and ONNX: benchmarks/saved.md
      - Benchmarks of probabilities and drift: benchmarks/probabilities.md
      - Benchmarks of the command: benchmarks/command.md
      - Benchmarks of first use: benchmarks/first-use.md
      - Benchmarks of images: benchmarks/images.md
      - Benchmarks on a cluster: benchmarks/cluster.md
      - File format: format.md
      - Architecture: architecture.md
  - Reference:
      - api.md
      - commands.md
theme:
  font: false
  features: [content.code.copy, navigation.sections]
markdown_extensions:
  - mkdocs-click
  - pymdownx.superfences
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_options: {warnings: false}
            docstring_style: numpy
            extensions: [tools/defining_modules.py]
            force_inspection: true  # The estimators share parts of their docstrings, which are joined on import.
            show_source: false
