"""Findings and verdicts as text for the terminal, as bug reports, and in the formats that CI systems read."""
