"""Edits of Python source that take the arbitrary order out of a blamed line. Nothing here runs the code."""
