"""setuptools, with one addition: an editable install that type checkers can read.

setuptools maps this project's folders to `anyorder.*` with an import hook, which no type checker runs. So the editable
wheel also puts links to them on the path, as the stub package of PEP 561, which Python itself never imports.
"""

import base64
import hashlib
import os
import shutil
import tomllib
import zipfile
from pathlib import Path
from typing import Any

from setuptools import build_meta
from setuptools.build_meta import *  # noqa: F403

_PATH_FILE = "anyorder-types.pth"


def _link_packages(folder: Path) -> None:
    homes = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["tool"]["setuptools"]["package-dir"]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for package, home in homes.items():
        if name := package.partition(".")[2]:
            (folder / name).symlink_to(Path(home).resolve())


def build_editable(wheel_directory: str, config_settings: Any = None, metadata_directory: str | None = None) -> str:
    name = build_meta.build_editable(wheel_directory, config_settings, metadata_directory)
    links, wheel = Path("build/editable").resolve(), Path(wheel_directory, name)
    _link_packages(links / "anyorder-stubs")
    with zipfile.ZipFile(wheel) as archive:
        files = {entry: archive.read(entry) for entry in archive.namelist()}
    files[_PATH_FILE] = line = os.fsencode(links) + b"\n"
    digest = base64.urlsafe_b64encode(hashlib.sha256(line).digest()).rstrip(b"=").decode()
    record = next(entry for entry in files if entry.endswith(".dist-info/RECORD"))
    files[record] += f"{_PATH_FILE},sha256={digest},{len(line)}\n".encode()
    with zipfile.ZipFile(wheel, "w") as archive:
        for entry, content in files.items():
            archive.writestr(entry, content)
    return name
