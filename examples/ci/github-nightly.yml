# Save as .github/workflows/anyorder-nightly.yml. OWNER is the account that hosts anyorder.
# It fuzzes the target in [tool.anyorder.fuzz], with a new seed every night.
name: anyorder nightly
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  campaign:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: python -m pip install -e . git+https://github.com/OWNER/anyorder
      - run: anyorder fuzz --time 3600 --jobs "$(nproc)" --seed "$GITHUB_RUN_ID" --out found --json found/report.json
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: campaign
          path: found
