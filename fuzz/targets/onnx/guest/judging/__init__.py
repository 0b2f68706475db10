"""Decides whether an optimised model is right: inputs, runs, and what rounding can explain."""
