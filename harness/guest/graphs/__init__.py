"""Graphs in other listings, and finding the lines that read a listing's order."""
