"""Watching what a run does: the lines that it reaches, the values that it makes and the files that it uses."""
