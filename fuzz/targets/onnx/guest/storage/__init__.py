"""Reads models from files, and carries them between processes without their weights."""
