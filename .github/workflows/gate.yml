name: gate
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install -e .
      - id: gate
        uses: ./
      - if: failure() && steps.gate.outputs.reports
        uses: actions/upload-artifact@v4
        with:
          name: anyorder
          path: ${{ steps.gate.outputs.reports }}
