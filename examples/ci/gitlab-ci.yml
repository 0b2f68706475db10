# Add to .gitlab-ci.yml. OWNER is the account that hosts anyorder.
.anyorder:
  image: python:3.12
  before_script:
    - python -m pip install -e . git+https://github.com/OWNER/anyorder

anyorder-gate:
  extends: .anyorder
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    # GitLab calls a code quality entry new by comparing with the target branch's report. There, all are known.
    - if: $CI_PIPELINE_SOURCE == "push" && $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  variables:
    GIT_DEPTH: "0"
  script:
    # The first is set only where the checkout is a trial merge, which holds commits that are newer than the second.
    - base=${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-${CI_MERGE_REQUEST_DIFF_BASE_SHA:-HEAD}}
    - >-
      anyorder gate --base "$base" --out found
      --markdown found/report.md --junit found/junit.xml --code-quality found/code-quality.json
  artifacts:
    when: always
    paths:
      - found
    reports:
      junit: found/junit.xml
      codequality: found/code-quality.json

# Needs a pipeline schedule. It fuzzes the target in [tool.anyorder.fuzz], with a new seed every night.
anyorder-nightly:
  extends: .anyorder
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  timeout: 90m
  script:
    - anyorder fuzz --time 3600 --jobs "$(nproc)" --seed "$CI_PIPELINE_ID" --out found --json found/report.json
  artifacts:
    when: always
    paths:
      - found
