"""What to run: `file.py::function`, `module:function`, `script.py`, `-m module` or `--exec program`."""

from __future__ import annotations

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.errors import UsageError
from anyorder.harness.paths import portable

EXEC = "--exec "

_RUNS_A_COMMAND = "anyorder_guest.children.run_command"
_FORMS = "file.py::function, module:function, script.py or -m module"


def is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


@dataclass(frozen=True)
class Target:
    """A function to call, a script or module to run as `python` would, or any program to start."""

    module: str
    function: str | None  # None for a script or `-m module`.
    file: Path | None = None
    import_root: Path | None = None  # The folder that must be on sys.path for `module` to mean `file`.
    mounts: tuple[tuple[str, str], ...] = ()  # The packages that the guest loads by path; see `guest.core.loading`.
    program: str | None = None  # A name to look up on PATH, or an absolute path. `module` is the script that starts it.

    @classmethod
    def parse(cls, text: str, folder: Path | None = None) -> Target:
        """Relative paths start from `folder`, by default the current one."""
        if text.startswith(EXEC):
            if not (program := text.removeprefix(EXEC)) or "\0" in program:
                raise UsageError("--exec needs a command; give it after --, as in `--exec -- make test`")
            found_at = os.path.abspath(Path(folder or "", program)) if os.sep in program else program
            return cls(_RUNS_A_COMMAND, None, program=found_at)
        if text.startswith("-m "):
            if not is_dotted_name(module := text[3:].strip()):
                raise UsageError(f"{text}: {module!r} is not a module's name")
            return cls(module, None)
        path, separator, function = text.rpartition("::")
        if separator:
            if not is_dotted_name(function):
                raise UsageError(f"{text}: {function!r} is not a function's name; give {_FORMS}")
            return cls._in_file(path, function, folder)
        module, separator, function = text.rpartition(":")
        if separator and module.endswith(".py") and Path(folder or "", module).is_file():
            raise UsageError(f"{text}: a file and its function take two colons: {module}::{function}")
        if separator and is_dotted_name(module) and is_dotted_name(function):
            return cls(module, function)
        if not text.endswith(".py") and not Path(folder or "", text).is_file():
            raise UsageError(f"{text!r} is not a target; give {_FORMS}")
        return cls._in_file(text, None, folder)

    @classmethod
    def _in_file(cls, path: str, function: str | None, folder: Path | None) -> Target:
        file = Path(folder or "", path).resolve()
        if not file.is_file():
            raise UsageError(f"{path}: no such file")
        root, names = file.parent, [file.stem.replace(".", "_")]
        while function and file.stem.isidentifier() and root.name.isidentifier() and (root / "__init__.py").is_file():
            root, names = root.parent, [root.name, *names]
        return cls(".".join(names), function, file, root)

    def text(self, root: Path) -> str:
        """The form that `parse` reads, with any path relative to `root`."""
        if self.program is not None:
            return EXEC + self.portable_program(root, root)
        if self.file is None:
            return f"{self.module}:{self.function}" if self.function else f"-m {self.module}"
        path = portable(self.file, root)
        return f"{path}::{self.function}" if self.function else path

    def portable_program(self, root: Path, start: Path) -> str:
        """Its path from `start` if it is in the project at `root`. Any other program is left to be found on PATH."""
        assert self.program is not None
        if Path(self.program).is_relative_to(root):
            return os.path.join(os.curdir, os.path.relpath(self.program, start))
        return os.path.basename(self.program)

    def own_python(self) -> str | None:
        """The interpreter of the environment that the program was picked from, as in `.venv/bin/lit`."""
        if self.program is None or not os.path.isabs(self.program):
            return None
        folder, name = os.path.split(self.program)
        if re.fullmatch(r"python[\d.]*", name):
            return shutil.which(self.program)
        return shutil.which("python", path=folder) if Path(folder, os.pardir, "pyvenv.cfg").exists() else None
