"""For each target, passes that are wrong on purpose."""
