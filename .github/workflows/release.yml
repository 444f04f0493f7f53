name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  # The compiled code is linked by llvmlite when it is loaded, so it asks no more of the system than llvmlite does.
  wheels:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.12", "3.13", "3.14"]
        platform:
          - { os: ubuntu-latest, tag: manylinux2014_x86_64 }
          - { os: ubuntu-24.04-arm, tag: manylinux2014_aarch64 }
          - { os: macos-latest, tag: macosx_11_0_arm64 }
          - { os: windows-latest, tag: win_amd64 }
    runs-on: ${{ matrix.platform.os }}
    timeout-minutes: 40
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python }}
      - run: pip install -q build wheel
      - run: python -m build --wheel
        env:
          MARGRAVE_TARGETS: all
      - run: python -m wheel tags --remove --platform-tag ${{ matrix.platform.tag }} dist/*.whl
      - name: Run the manual's examples on the wheel, and fail if anything compiles
        run: |
          pip install -q "$(echo dist/*.whl)[dev]"
          NUMBA_CACHE_DIR="$RUNNER_TEMP/missed" pytest -q tests/test_examples.py tests/cli/test_examples.py
          test ! -d "$RUNNER_TEMP/missed"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.platform.tag }}-${{ matrix.python }}
          path: dist

  # Other platforms and Pythons compile from this as they install.
  source:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: pipx run build --sdist
      - uses: actions/upload-artifact@v4
        with:
          name: source
          path: dist
