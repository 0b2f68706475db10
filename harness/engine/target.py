"""What to run: `file.py::function`, `module:function`, `script.py` or `-m module`."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from anyorder.harness.errors import UsageError
from anyorder.harness.paths import portable

_FORMS = "file.py::function, module:function, script.py or -m module"


def is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))


@dataclass(frozen=True)
class Target:
    """A function to call, or a script or module to run as `python` would."""

    module: str
    function: str | None  # None for a script or `-m module`.
    file: Path | None = None
    import_root: Path | None = None  # The folder that must be on sys.path for `module` to mean `file`.
    mounts: tuple[tuple[str, str], ...] = ()  # The packages that the guest loads by path; see `guest.core.loading`.

    @classmethod
    def parse(cls, text: str, folder: Path | None = None) -> Target:
        """Relative paths start from `folder`, by default the current one."""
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
        if self.file is None:
            return f"{self.module}:{self.function}" if self.function else f"-m {self.module}"
        path = portable(self.file, root)
        return f"{path}::{self.function}" if self.function else path
