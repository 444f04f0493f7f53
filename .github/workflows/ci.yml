name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: requirements.lock
      - run: .ci/run

  tests:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false
      matrix:
        include:
          # Newer Pythons get newer NumPy, SciPy and scikit-learn from the lock file.
          - { name: newest Python, os: ubuntu-latest, python: "3.14", install: -r requirements.lock ., test: --cov=margrave }
          - { name: newest dependencies, os: ubuntu-latest, python: "3.14", install: '".[dev]"' }
          - { name: macOS on ARM, os: macos-latest, python: "3.13", install: -r requirements.lock . }
          - { name: Windows, os: windows-latest, python: "3.13", install: -r requirements.lock . }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
          cache: pip
          cache-dependency-path: requirements.lock
      - run: pip install -q ${{ matrix.install }}
      - run: pytest -n auto ${{ matrix.test }}
