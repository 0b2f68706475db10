"""Runs in the interpreter that has networkx."""
