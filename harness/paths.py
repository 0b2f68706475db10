"""Paths as they are shown and stored, and files that are read within a limit and written whole or not at all."""

import os
import re
import shutil
import tempfile
import tomllib
from pathlib import Path
from typing import Any

from .errors import UsageError

_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib/python3\.\d+(?!.*-packages/))/")
_ROOT_MARKERS = ("pyproject.toml", ".git")


def project_root(start: Path | None = None) -> Path:
    """The nearest folder at or above `start` that holds a pyproject.toml or a repository, else `start` itself."""
    here = (start or Path.cwd()).resolve()
    marked = (folder for folder in (here, *here.parents) if any((folder / name).exists() for name in _ROOT_MARKERS))
    return next(marked, here)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "anyorder")


def portable(file: str | Path, root: Path) -> str:
    """A path that means the same on another machine: from the top of its installation, else from `root`."""
    text = Path(file).as_posix()
    if not os.path.isabs(text):
        return text
    if installed := _INSTALLED.match(text):
        return text[installed.end() :]
    return Path(os.path.relpath(os.path.realpath(text), root)).as_posix()


def read_toml(path: Path, max_bytes: int, what: str) -> dict[str, Any]:
    try:
        if path.stat().st_size > max_bytes:
            raise UsageError(f"{path}: larger than {max_bytes >> 20} MiB, the limit for a {what}")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}") from None


def write_atomically(path: Path, content: str | bytes) -> None:
    """A file that is replaced keeps its permissions."""
    data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
    if path.exists() and not path.is_file():  # A pipe or a device, such as /dev/stdout, cannot be replaced.
        path.write_bytes(data)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=".partial-") as folder:
        partial = Path(folder, "file")
        with partial.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
