"""Reproducer files, and reading the tables that they hold."""
