name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: Linux, Emacs 28.2 and 30.2
    runs-on: ubuntu-latest
    # Debian 12 has Emacs 28.2, and the Lisp packages that the tests load.
    container:
      image: rust:1-bookworm
      # The agent hosts run in a network namespace of their own.
      options: --init --cap-add SYS_ADMIN --cap-add NET_ADMIN
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: Swatinem/rust-cache@v2
      - run: .ci/run

  others:
    name: ${{ matrix.runner }}, Emacs ${{ matrix.emacs }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        runner: [macos-latest, ubuntu-latest]
        emacs: ["28.2", "29.4", "30.2", "31.1"]
        exclude:
          - { runner: ubuntu-latest, emacs: "28.2" }
          - { runner: ubuntu-latest, emacs: "30.2" }
    steps:
      - uses: actions/checkout@v4
      - uses: purcell/setup-emacs@master
        with:
          version: ${{ matrix.emacs }}
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: "22"
      - uses: Swatinem/rust-cache@v2
      - run: brew install socat
        if: runner.os == 'macOS'
      - run: make check
      # Most other tests need X11, /proc or Lisp packages from Debian.
      - run: make test ONLY="tests/bridge tests/install tests/conformance"
