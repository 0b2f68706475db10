"""Whole SDFGs: making them from source, completing, cutting and outlining them, and calling their compiled code."""
