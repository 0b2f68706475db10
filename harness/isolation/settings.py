"""What shapes every view, whichever session, thread or worker process opens it."""

from __future__ import annotations

import atexit
import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from anyorder.harness.errors import UsageError
from anyorder.harness.paths import project_root, read_toml

REAL_FOLDERS_KEY = "real-folders"
VARIABLE = "_ANYORDER_VIEW"
"""Names the file that holds the settings. A campaign's workers inherit it, and the code under test does not."""

_MAX_CONFIGURATION = 4 << 20
_exchange: dict[int, Path] = {}  # By process, since a fork must not count on its parent's.


@dataclass(frozen=True)
class ViewSettings:
    replaced: Mapping[str, bytes | None] = field(default_factory=dict)
    private: tuple[Path, ...] = ()
    reads_configuration: bool = True


def current() -> ViewSettings:
    if VARIABLE not in os.environ:
        return ViewSettings()
    replaced, private, reads_configuration = json.loads(Path(os.environ[VARIABLE]).read_bytes())
    contents = {path: None if digits is None else bytes.fromhex(digits) for path, digits in replaced.items()}
    return ViewSettings(contents, tuple(map(Path, private)), reads_configuration)


@contextlib.contextmanager
def views_with(
    replaced: Mapping[Path, bytes | None] = {}, private: Iterable[Path] = (), reads_configuration: bool = True
) -> Iterator[None]:
    """Change the views that are opened within the block, in all threads and in the processes that they start.

    Runs see the bytes of `replaced` in place of those files of the project, or for None no file. The projects of
    the folders in `private` are kept from them too, besides their own.
    """
    outer, outer_file = current(), os.environ.get(VARIABLE)
    contents = {**outer.replaced, **{os.path.realpath(path): content for path, content in replaced.items()}}
    as_text = {path: None if content is None else content.hex() for path, content in contents.items()}
    folders = [os.path.realpath(folder) for folder in (*outer.private, *private)]
    with tempfile.NamedTemporaryFile("w", prefix="anyorder-") as file:
        json.dump([as_text, folders, reads_configuration and outer.reads_configuration], file)
        file.flush()
        os.environ[VARIABLE] = file.name
        try:
            yield
        finally:
            del os.environ[VARIABLE]
            if outer_file is not None:
                os.environ[VARIABLE] = outer_file


def real_folders(start: Path) -> list[Path]:
    """The folders whose writes the project's configuration lets through."""
    root = project_root(start)
    file = root / "pyproject.toml"
    if not (current().reads_configuration and file.is_file()):
        return []
    table: object = read_toml(file, _MAX_CONFIGURATION, "configuration")
    for key in ("tool", "anyorder", REAL_FOLDERS_KEY):
        table = table.get(key, []) if isinstance(table, dict) else []
    where = f"{os.path.relpath(file)}: tool.anyorder.{REAL_FOLDERS_KEY}"
    if not isinstance(table, list) or not all(isinstance(name, str) and name and "\0" not in name for name in table):
        raise UsageError(f'{where}: expected a list of folders, such as ["build"], found {table!r:.80}')
    folders = [root / os.path.expanduser(name) for name in table]
    for name, folder in zip(table, folders, strict=True):
        if folder.exists() and not folder.is_dir():
            raise UsageError(f"{where}: {name} is not a folder; to cover a file, name the folder that holds it")
    return folders


def exchange_folder() -> Path:
    """A folder for logs that the code under test writes and the host reads. It is removed when the host ends.

    Any other temporary folder may lie within the project, and so be private.
    """
    if os.getpid() not in _exchange:
        folder = _exchange[os.getpid()] = Path(tempfile.mkdtemp(prefix="anyorder-")).resolve()
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return _exchange[os.getpid()]
