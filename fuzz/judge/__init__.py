"""Runs variants of a case and decides what they show."""
