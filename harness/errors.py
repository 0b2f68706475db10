"""The errors that the harness raises on purpose."""

import re


class UsageError(Exception):
    """Bad usage or bad input. The message names the file, place and cause, and is all that the user needs."""


class OptionError(UsageError):
    """The value of one option proved wrong in use. It may come from a flag, or from a key of the configuration."""

    def __init__(self, option: str, detail: str) -> None:
        super().__init__(option, detail)
        self.option, self.detail = option, detail

    def __str__(self) -> str:
        return f"--{self.option} {self.detail}"


class MissingPackage(OptionError):
    """A user's target needs a package that this interpreter lacks. To a replay, that is no fault of the file."""


def unloadable(target: str, reason: str, missing_module: str | None) -> UsageError:
    """`reason` says what loading the target raised, and `missing_module` which module it could not find, if any."""
    # A plug-in that is named after its library, as `xdsl` is, is not that library.
    own_module = re.split(r"[.:]", target.rpartition("/")[2])[0] if ":" in target else None
    if missing_module and missing_module.partition(".")[0] != own_module:
        return MissingPackage("target", f"{target}: {reason}; use --python to name an interpreter that has it")
    return OptionError("target", f"{target}: {reason}")


class GuestError(RuntimeError):
    """The engine itself failed inside the target's interpreter. This is a bug in anyorder."""
