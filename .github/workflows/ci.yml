# This workflow has been checked with actionlint, but has not yet run on GitHub.
# It calls the make targets that need no scheduler. `.ci/run` adds the real schedulers.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  THOROUGH: '1'

jobs:
  make:
    name: make ${{ matrix.target }}, Python ${{ matrix.python }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        python: ['3.11']
        target: [lint, test, test-old-reframes, docs, dist]
        include:
          - {python: '3.10', target: test}
          - {python: '3.15', target: test}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: make ${{ matrix.target }}
