"""Runs in the guest, in the interpreter that has DaCe. It may not import anyorder, and only plain data leaves it."""
