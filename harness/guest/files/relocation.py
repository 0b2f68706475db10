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
import stat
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
_DENIED = (errno.EACCES, errno.EXDEV)
_PATHS = (str, bytes, os.PathLike)
_BOUNDARY = r"""\s"'=:;,()<>|&"""

_open, _os_open, _readlink, _scandir = io.open, os.open, os.readlink, os.scandir
_stat, _symlink, _unlink = os.stat, os.symlink, os.unlink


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
        if not isinstance(path, _PATHS):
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
            result = function(*arguments, **options)
        except OSError as error:
            is_write = name in _WRITE_TO_A_FILE or name in _SUPERVISED
            if error.errno not in _DENIED or not is_write or isinstance(paths[0], int):
                raise
        else:
            if isinstance(result, os.stat_result) and stat.S_ISLNK(result.st_mode) and isinstance(paths[0], _PATHS):
                original = self._original_of(_absolute(arguments[0], options.get("dir_fd")))
                return _stat(original) if original else result
            return result
        return self._call_after_denial(function, arguments, options)

    def _call_after_denial(self, function: Any, arguments: list[Any], options: dict[str, Any]) -> Any:
        """The file may not have been copied yet, or it may lie right beside the way down to the project."""
        name = function.__name__
        folder_keys = {1: "dir_fd"} if name == "symlink" else {0: "dir_fd"}
        if name in ("link", "rename", "replace"):
            folder_keys = {0: "src_dir_fd", 1: "dst_dir_fd"}
        for position, key in folder_keys.items():
            path = _absolute(arguments[position], options.get(key))
            arguments[position] = self._copied_now(path, follows_link=name in _WRITE_TO_A_FILE or name == "link")
        try:
            return function(*arguments, **options)
        except OSError as error:
            if error.errno not in _DENIED or name not in _SUPERVISED:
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

    def _original_of(self, path: str) -> str | None:
        """What was too large to copy is a link to the real file or folder, until it is written to."""
        try:
            target = _readlink(path)
        except OSError:
            return None
        return target if path.startswith(self._root) and self.moved(target) != target else None

    def _copied_now(self, path: str, follows_link: bool) -> str:
        """The path in the copy, once no step of it is a link to the real project."""
        folder, name = os.path.split(path)
        copy = self.moved(os.path.realpath(path) if follows_link else os.path.join(os.path.realpath(folder), name))
        if not copy.startswith(self._root):
            return path
        parts = copy.split("/")
        for depth in range(2, len(parts) + 1 if follows_link else len(parts)):
            if original := self._original_of(step := "/".join(parts[:depth])):
                self._copy(original, step)
        return str(copy)

    def _copy(self, original: str, link: str) -> None:
        status = _stat(original)
        _unlink(link)
        if stat.S_ISDIR(status.st_mode):
            os.mkdir(link)
            for entry in list(_scandir(original)):
                text = self.moved(_readlink(entry.path)) if entry.is_symlink() else entry.path
                _symlink(text, os.path.join(link, entry.name))
        else:
            with _open(original, "rb") as old, _open(link, "wb") as new:
                while block := old.read(1 << 20):
                    new.write(block)
        os.chmod(link, stat.S_IMODE(status.st_mode))

    def _ask_supervisor(self, name: str, arguments: list[Any], options: dict[str, Any]) -> int | None:
        import json
        import socket

        count = len(_PATH_PARAMETERS[name])
        paths = [os.fsdecode(path) for path in arguments[:count]]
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
        if isinstance(value, _PATHS):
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
