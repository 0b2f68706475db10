"""Makes a Python process take every path of the real project to mean the same path in a copy of it.

A copied view runs this file from a `sitecustomize` module, so it reaches every guest and every Python that a guest
starts. It keeps nothing safe, which is the kernel's job: it keeps code working that would else be denied. It iterates
no set, since it runs under the order engine.
"""

from __future__ import annotations

import _posixsubprocess
import builtins
import errno
import importlib.machinery
import importlib.util
import io
import os
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

# Functions of `os`, with the keywords of their path parameters. Those come first.
_ONE_PATH = "access chdir chmod chown getxattr lchown listdir listxattr lstat mkdir mkfifo open readlink remove"
_ONE_PATH += " removexattr rmdir scandir setxattr stat truncate unlink utime"
_PATH_PARAMETERS = {
    **dict.fromkeys(_ONE_PATH.split(), ("path",)),
    **dict.fromkeys(("link", "rename", "replace", "symlink"), ("src", "dst")),
}
_WRITE_TO_A_FILE = ("chmod", "chown", "open", "setxattr", "truncate", "utime")
# What the supervisor can do for us, with the keywords and defaults of the parameters that follow the paths.
_SUPERVISED: dict[str, dict[str, int]] = {
    **{name: {} for name in ("link", "remove", "rename", "replace", "rmdir", "symlink", "unlink")},
    "mkdir": {"mode": 0o777},
    "open": {"flags": 0, "mode": 0o777},
}
_BOUNDARY = r"""\s"'=:;,()<>|&"""

_open, _os_open, _readlink, _stat, _unlink = io.open, os.open, os.readlink, os.stat, os.unlink


class _Wrapper:
    """Stands in for a built-in function. Like that, it does not become a method when it is stored on a class."""

    def __init__(self, original: Any, call: Callable[..., Any]) -> None:
        self._original, self._call = original, call
        for name in ("__name__", "__qualname__", "__module__", "__doc__", "__text_signature__"):
            setattr(self, name, getattr(original, name))

    def __call__(self, /, *arguments: Any, **options: Any) -> Any:
        return self._call(self._original, *arguments, **options)

    def __reduce__(self) -> tuple[Any, ...]:
        return importlib.import_module("pkgutil").resolve_name, (self.public_name,)

    public_name = ""


def _wrap(module: Any, name: str, call: Callable[..., Any]) -> None:
    original = getattr(module, name)
    wrapper = _Wrapper(original, call)
    wrapper.public_name = f"{module.__name__}:{name}"
    setattr(module, name, wrapper)
    for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
        if original in able:
            able.add(wrapper)


def _absolute(path: Any, folder: int | None) -> str:
    start = os.getcwd() if folder is None else _readlink(f"/proc/self/fd/{folder}")
    return os.path.join(start, os.fsdecode(path))


class Relocation:
    """What is at or below `copied` has its copy at the same path below `root`, but for what is below `left`."""

    def __init__(self, root: str, copied: Sequence[str], left: Sequence[str], supervisor: str) -> None:
        self._root, self._supervisor = root, supervisor
        self._copied, self._left = (tuple(f"{path}/" for path in paths) for paths in (copied, left))
        end = f"(?![^/{_BOUNDARY}])"
        either, neither = ("|".join(map(re.escape, paths)) or "(?!)" for paths in (copied, left))
        self._in_text = re.compile(f"(?<![^{_BOUNDARY}])(?!(?:{neither}){end})(?=(?:{either}){end})")

    def moved(self, path: Any) -> Any:
        if not isinstance(path, (str, bytes, os.PathLike)):
            return path
        text = os.fsdecode(path)
        plain = f"{os.path.normpath(text)}/"
        if not plain.startswith(self._copied) or plain.startswith(self._left):
            return path
        moved = self._root + (text if f"{text}/".startswith(self._copied) else plain[:-1])
        return os.fsencode(moved) if isinstance(os.fspath(path), bytes) else moved

    def moved_text(self, text: Any) -> Any:
        """A word of a command, or a variable's value, with each such path in it moved."""
        moved = self._in_text.sub(lambda _: self._root, os.fsdecode(text))
        return os.fsencode(moved) if isinstance(text, bytes) else moved

    def _call_os(self, function: Any, /, *given: Any, **options: Any) -> Any:
        name = function.__name__
        keywords = _PATH_PARAMETERS[name]
        paths = [*given[: len(keywords)], *(options.pop(key) for key in keywords[len(given) :] if key in options)]
        arguments = [*map(self.moved, paths), *given[len(keywords) :]]
        try:
            return function(*arguments, **options)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EXDEV) or not paths or isinstance(paths[0], int):
                raise
            if name in _WRITE_TO_A_FILE and self._copy_if_linked(_absolute(arguments[0], options.get("dir_fd"))):
                return function(*arguments, **options)
            if name not in _SUPERVISED:
                raise
        return self._ask_supervisor(name, arguments, options)

    def _call_open(self, function: Any, /, file: Any, mode: str = "r", *rest: Any, **options: Any) -> Any:
        try:
            return function(self.moved(file), mode, *rest, **options)
        except PermissionError:
            if options.get("opener") or len(rest) > 5:
                raise
        options["opener"] = lambda path, flags: self._call_os(_os_open, path, flags, 0o666)
        return function(file, mode, *rest, **options)

    def _copy_if_linked(self, path: str) -> bool:
        """A file that was too large to copy is a link to the real one, until it is written to."""
        for _ in range(40):
            try:
                target = os.path.join(os.path.dirname(path), _readlink(path))
            except OSError:
                return False
            if self.moved(target) != target and os.path.samefile(os.path.dirname(path), os.path.dirname(target)):
                status = _stat(target)
                _unlink(path)
                with _open(target, "rb") as old, _open(path, "wb") as new:
                    while block := old.read(1 << 20):
                        new.write(block)
                os.chmod(path, status.st_mode & 0o7777)
                return True
            path = target
        return False

    def _ask_supervisor(self, name: str, arguments: list[Any], options: dict[str, Any]) -> int | None:
        import json
        import socket

        count = len(_PATH_PARAMETERS[name])
        folders = ["src_dir_fd", "dst_dir_fd"] if count == 2 else ["dir_fd"]
        starts = [options.get(key, options.get("dir_fd")) for key in folders]
        paths = [_absolute(path, start) for path, start in zip(arguments, starts, strict=False)]
        if name == "symlink":
            paths[0] = os.fsdecode(arguments[0])
        defaults = [options.get(key, default) for key, default in _SUPERVISED[name].items()]
        numbers = [*arguments[count:], *defaults[len(arguments) - count :]][: len(defaults)]
        folder = _os_open(os.path.dirname(self._supervisor), os.O_PATH)
        try:
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as channel:
                channel.connect(f"/proc/self/fd/{folder}/{os.path.basename(self._supervisor)}")
                channel.send(json.dumps([name, [*paths, *numbers]]).encode())
                failure, descriptors, _, _ = socket.recv_fds(channel, 16, 1)
        finally:
            os.close(folder)
        if int(failure):
            raise OSError(int(failure), os.strerror(int(failure)), os.fspath(arguments[0]))
        for descriptor in descriptors:
            os.set_inheritable(descriptor, False)
            os.set_blocking(descriptor, not numbers[0] & os.O_NONBLOCK)
        return descriptors[0] if descriptors else None

    def _moved_words(self, value: Any) -> Any:
        if isinstance(value, (str, bytes, os.PathLike)):
            return self.moved_text(value)
        if isinstance(value, (list, tuple)):
            return type(value)(map(self._moved_words, value))
        return {key: self._moved_words(each) for key, each in value.items()} if isinstance(value, dict) else value

    def _call_program(self, function: Any, /, *arguments: Any, **options: Any) -> Any:
        return function(*map(self._moved_words, arguments), **options)

    def _find_spec(self, find: Any, /, name: str, *rest: Any) -> Any:
        """Editable installs name the real project in finders of their own, so it is their answers that are moved."""
        spec = find(name, *rest)
        if spec is None or name.startswith("anyorder_guest"):
            return spec
        folders = spec.submodule_search_locations
        if folders is not None and any(self.moved(folder) != folder for folder in folders):
            spec.submodule_search_locations = [self.moved(folder) for folder in folders]
        if spec.has_location and self.moved(spec.origin) != spec.origin:
            spec.origin, spec.cached = self.moved(spec.origin), None
            if not os.path.exists(spec.origin):
                return None
            if hasattr(spec.loader, "path"):
                spec.loader.path = spec.origin
        return spec

    def install(self, own_folder: str) -> None:
        for name in _PATH_PARAMETERS:
            _wrap(os, name, self._call_os)
        _wrap(io, "open", self._call_open)
        builtins.open = io.open
        for name in ("execv", "execve", "posix_spawn", "posix_spawnp", "system"):
            _wrap(os, name, self._call_program)
        _wrap(_posixsubprocess, "fork_exec", self._call_program)
        importer = sys.modules["_frozen_importlib"]
        find_spec = importer._find_spec
        vars(importer)["_find_spec"] = lambda *arguments: self._find_spec(find_spec, *arguments)
        sys.path[:] = [self.moved(entry) for entry in sys.path if entry != own_folder]
        hidden = importlib.machinery.PathFinder.find_spec("sitecustomize")
        if hidden is not None and hidden.loader is not None:
            module = sys.modules["sitecustomize"] = importlib.util.module_from_spec(hidden)
            hidden.loader.exec_module(module)
