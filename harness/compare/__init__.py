"""When two outcomes, or two findings, are the same."""
