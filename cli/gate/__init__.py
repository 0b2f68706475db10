"""The gate: the same tests on a branch and on its base, so that only what the branch brought fails."""
