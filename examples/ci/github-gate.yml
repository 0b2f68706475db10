# Save as .github/workflows/anyorder.yml. OWNER is the account that hosts anyorder.
name: anyorder
on:
  pull_request:
  # Only for code scanning, which tells new alerts by comparing with the default branch's.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      security-events: write # Only for the last step.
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
        uses: OWNER/anyorder@main
      - if: failure() && steps.gate.outputs.reports
        uses: actions/upload-artifact@v4
        with:
          name: anyorder
          path: ${{ steps.gate.outputs.reports }}
      # Optional: needs code scanning, and a fork's token may not be allowed to upload.
      - if: ${{ !cancelled() && steps.gate.outputs.reports }}
        continue-on-error: true
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: ${{ steps.gate.outputs.reports }}/anyorder.sarif
