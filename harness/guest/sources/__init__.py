"""The sources of arbitrary order that the engine takes over, one in each module."""
