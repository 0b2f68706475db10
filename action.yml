name: anyorder gate
description: Fail a pull request only for the order-dependent bugs that it brings.

inputs:
  base:
    description: >-
      The branch or commit to compare with. By default that which a pull request or merge queue merges into, what was
      there before a push, or else the default branch.
    default: ""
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
      working-directory: ${{ inputs.working-directory }}
      env:
        PYTHON: ${{ inputs.python }}
      run: |
        if ! "$PYTHON" -P -c 'import anyorder.cli' 2>/dev/null; then
          "$PYTHON" -m pip --version >/dev/null 2>&1 || "$PYTHON" -m ensurepip
          "$PYTHON" -m pip install "$GITHUB_ACTION_PATH"
        fi
    - id: gate
      name: Run the gate
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      # Inputs go through the environment, so that a branch's name cannot become part of the script.
      env:
        PYTHON: ${{ inputs.python }}
        BASE: ${{ inputs.base }}
        PULL_BASE: ${{ github.event.pull_request.base.sha }}
        PULL_HEAD: ${{ github.event.pull_request.head.sha }}
        BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        SEED: ${{ inputs.seed }}
        JOBS: ${{ inputs.jobs }}
      run: |
        commit() { git rev-parse --quiet --verify --end-of-options "$1^{commit}"; }
        if [ -n "$PULL_BASE" ] && [ "${BASE:-$PULL_BASE}" = "$PULL_BASE" ]; then
          # The event's base may be older than what a trial merge, or the branch itself, has merged.
          if [ "$(commit HEAD^2)" = "$PULL_HEAD" ]; then
            BASE=HEAD^1
          else
            BASE=$(commit "origin/$GITHUB_BASE_REF" || echo "$PULL_BASE")
          fi
        elif [ "${BASE:-$BEFORE}" = "$BEFORE" ] || [[ $BASE =~ ^0+$ ]]; then
          # Before a branch's first push there are only zeros, and a forced push may leave nothing.
          BASE=$(commit "$BEFORE" || echo "origin/$DEFAULT_BRANCH")
        fi
        reports=$(mktemp -d "$RUNNER_TEMP/anyorder.XXXXXX")
        echo "reports=$reports" >> "$GITHUB_OUTPUT"
        "$PYTHON" -P -m anyorder.cli gate --github "--base=$BASE" ${SEED:+"--seed=$SEED"} ${JOBS:+"--jobs=$JOBS"} \
          --out "$reports/found" --json "$reports/report.json" --markdown "$reports/report.md" \
          --junit "$reports/junit.xml" --sarif "$reports/anyorder.sarif"
