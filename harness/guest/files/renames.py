"""Renames that work on the real project, and that an overlay refuses as a move to another device.

Those are the renames of a folder that was there before, and those between the project and `TMPDIR`.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from typing import Any

from ..core.control import paused
from ..core.native import replace_builtin


def _absolute(path: Any, folder: int | None) -> str:
    return os.fsdecode(path) if folder is None else os.path.join(f"/proc/self/fd/{folder}", os.fsdecode(path))


def _move_folder(source: str, destination: str) -> None:
    mode = os.stat(source).st_mode & 0o7777
    if os.path.lexists(destination):
        os.rmdir(destination)  # Fails as a rename would, unless it is an empty folder.
    os.mkdir(destination, 0o700)
    os.chmod(source, 0o700)
    for name in os.listdir(source):
        os.rename(os.path.join(source, name), os.path.join(destination, name))
    os.rmdir(source)
    os.chmod(destination, mode)


def _across_devices(rename: Callable[..., None]) -> Callable[..., None]:
    def call(src: Any, dst: Any, *, src_dir_fd: int | None = None, dst_dir_fd: int | None = None) -> None:
        try:
            return rename(src, dst, src_dir_fd=src_dir_fd, dst_dir_fd=dst_dir_fd)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            source, destination = _absolute(src, src_dir_fd), _absolute(dst, dst_dir_fd)
        with paused():
            if os.path.isdir(source) and not os.path.islink(source):
                _move_folder(source, destination)
            else:
                _move_file(source, destination)

    return call


def _move_file(source: str, destination: str) -> None:
    import shutil

    if os.path.isdir(destination) and not os.path.islink(destination):
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), destination)
    if os.path.islink(destination) or (os.path.islink(source) and os.path.lexists(destination)):
        os.unlink(destination)
    shutil.copy2(source, destination, follow_symlinks=False)
    os.unlink(source)


def install() -> None:
    for name in ("rename", "replace"):
        replace_builtin(os, name, _across_devices(getattr(os, name)))
        os.supports_dir_fd.add(getattr(os, name))
