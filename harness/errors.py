"""The errors that the harness raises on purpose."""


class UsageError(Exception):
    """Bad usage or bad input. The message names the file, place and cause, and is all that the user needs."""


class GuestError(RuntimeError):
    """The engine itself failed inside the target's interpreter. This is a bug in anyorder."""
