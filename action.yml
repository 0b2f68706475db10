name: anyorder gate
description: Fail a pull request only for the order-dependent bugs that it brings.

inputs:
  base:
    description: The branch or commit to compare with. By default the pull request's or merge queue's base.
    default: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
  python:
    description: The interpreter in which the project is installed (3.11 or later). anyorder is added if it is missing.
    default: python
  working-directory:
    description: The folder of the pyproject.toml that has [tool.anyorder].
    default: .
  seed:
    description: Chooses the orders and programs. By default that of the configuration.
    default: ""
  jobs:
    description: Orders to run at once. By default that of the configuration.
    default: ""

outputs:
  reports:
    description: A folder with report.json, report.md, junit.xml, anyorder.sarif and the reproducers in found/.
    value: ${{ steps.gate.outputs.reports }}

runs:
  using: composite
  steps:
    - name: Install anyorder
      shell: bash
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        "$PYTHON" -P -c 'import anyorder.cli' 2>/dev/null || "$PYTHON" -m pip install "$GITHUB_ACTION_PATH"
    - id: gate
      name: Run the gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs go through the environment, so that a branch's name cannot become part of the script.
      env:
        PYTHON: ${{ inputs.python }}
        BASE: ${{ inputs.base }}
        SEED: ${{ inputs.seed }}
        JOBS: ${{ inputs.jobs }}
      run: |
        reports=$(mktemp -d "$RUNNER_TEMP/anyorder.XXXXXX")
        echo "reports=$reports" >> "$GITHUB_OUTPUT"
        "$PYTHON" -P -m anyorder.cli gate --github "--base=$BASE" ${SEED:+"--seed=$SEED"} ${JOBS:+"--jobs=$JOBS"} \
          --out "$reports/found" --json "$reports/report.json" --markdown "$reports/report.md" \
          --junit "$reports/junit.xml" --sarif "$reports/anyorder.sarif"
