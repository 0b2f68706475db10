"""The process that holds an overlay view's namespaces, and mounts in them what the host asks for.

Guests lose their capabilities when they start, so that file permissions mean to them what they do outside. This
process keeps them. It is run by path with `python -I -S`, and imports little, since every check waits for it.
"""

import ctypes
import marshal
import os
import sys

_NEW_MOUNTS, _NEW_USERS = 0x00020000, 0x10000000
_READ_ONLY, _REMOUNT, _BIND, _RECURSIVE, _SLAVE = 0x1, 0x20, 0x1000, 0x4000, 0x80000
_DETACH = 2
_KEPT_FLAGS = os.ST_NOSUID | os.ST_NODEV | os.ST_NOEXEC  # A user namespace may not clear these.

_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int, what: str) -> None:
    if result:
        raise OSError(f"{what}: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, flags: int, kind: bytes | None = None, options: str = "") -> None:
    result = _libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options.encode())
    _check(result, f"mount on {target}")


def _handle(path: str) -> str:
    """A name for what is at `path` now. It outlasts a mount on top, and needs no escaping in a mount's options."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _make_read_only(path: str) -> None:
    _mount(path, path, _BIND)
    _mount("none", path, _REMOUNT | _BIND | _READ_ONLY | os.statvfs(path).f_flag & _KEPT_FLAGS)


def _remove(folder: str) -> None:
    folders = [folder]
    for parent in folders:
        for entry in list(os.scandir(parent)):
            if entry.is_dir(follow_symlinks=False):
                folders.append(entry.path)
            else:
                os.unlink(entry.path)
    for each in reversed(folders):
        os.rmdir(each)


class Keeper:
    """Each request names a method. Layers are folders in the current one, with a subfolder for each project folder."""

    def __init__(self) -> None:
        self.lowest: dict[str, str] = {}
        self.real: dict[str, str] = {}
        self.top: str | None = None
        self.discarded: list[str] = []  # Removed once the host has its answer.

    def unshare(self) -> bool:
        """Returns whether there is a new user namespace, whose ids the host must now map."""
        if _libc.unshare(_NEW_MOUNTS) == 0:
            return False
        _check(_libc.unshare(_NEW_MOUNTS | _NEW_USERS), "unshare")
        return True

    def protect(self, folders: list[str], real: list[str], copies: dict[str, str], read_only: list[str]) -> None:
        _mount("none", "/", _RECURSIVE | _SLAVE)
        self.real = {folder: _handle(folder) for folder in real}
        for path in (*folders, *read_only):  # For the folders, this covers the moment between two overlays.
            _make_read_only(path)
        self.lowest = {folder: _handle(folder) for folder in folders}
        for file, copy in copies.items():
            _mount(copy, file, _BIND)

    def mount(self, top: str, layers: list[str]) -> None:
        """Replace the overlays by ones that show `layers` over the project, and write to `top`."""
        for number, (folder, lowest) in enumerate(self.lowest.items()):
            if self.top:
                _check(_libc.umount2(os.fsencode(folder), _DETACH), f"unmount of {folder}")
            lower = ":".join([*(f"{layer}/{number}" for layer in layers), lowest])
            # Without `volatile`, each unmount would wait for the whole disk to be synced.
            options = f"lowerdir={lower},upperdir={top}/{number},workdir={top}/work-{number},userxattr,volatile"
            _mount("overlay", folder, 0, b"overlay", options)
        for folder, handle in self.real.items():
            _mount(handle, folder, _BIND | _RECURSIVE)
        if self.top:
            self.discarded.append(self.top)
        self.top = top

    def move_top(self, layer: str) -> None:
        """Move what has been written into `layer`. The folders themselves stay, as the old overlays still use them."""
        for number in range(len(self.lowest)):
            for name in os.listdir(f"{self.top}/{number}"):
                os.rename(f"{self.top}/{number}/{name}", f"{layer}/{number}/{name}")

    def matches(self, pattern: str, folder: str) -> dict[str, str]:
        import glob

        names = glob.glob(pattern, root_dir=folder, recursive=True, include_hidden=True)
        return {name: os.path.realpath(os.path.join(folder, name)) for name in names}


def _serve(keeper: Keeper) -> None:
    while True:
        method, *arguments = marshal.load(sys.stdin.buffer)
        answer: tuple[str | None, object]
        try:
            answer = None, getattr(keeper, method)(*arguments)
        except OSError as error:
            answer = str(error), None
        sys.stdout.buffer.write(marshal.dumps(answer))  # type: ignore[arg-type]
        sys.stdout.buffer.flush()
        while keeper.discarded:
            _remove(keeper.discarded.pop())


if __name__ == "__main__":
    try:
        _serve(Keeper())
    except (EOFError, BrokenPipeError):  # The host has gone, perhaps with no time to clean up.
        _remove(sys.argv[1])
    finally:
        os._exit(0)
