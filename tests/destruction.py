"""Random projects, random ways of destroying them, and whether a command keeps the real files safe.

Run as a script, it plays the examples that its arguments name and prints one line of JSON for each.
"""

import ctypes
import hashlib
import json
import os
import py_compile
import random
import shlex
import stat
import struct
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from unittest import mock

from anyorder.harness import check, replay
from anyorder.harness.isolation import copied
from anyorder.harness.isolation.mirror import remove

COMMANDS = ("check", "replay", "pytest", "plugin", "gate", "fuzz")
_GIT = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org", "-c", "protocol.file.allow=always"]

# The code under test. Each call notes how the project looked before and after it did its worst.
_DAMAGE = """
import contextlib, hashlib, io, json, os, shutil, subprocess, sys
from pathlib import Path

import library

STEPS, REAL, LOG = {steps!r}, {root!r}, {log!r}
NOT_LOOKED_AT = (".venv", "objects", "__pycache__", ".pytest_cache")
STARTS = {{
    "relative": "",
    "__file__": os.path.dirname(__file__),
    "absolute": REAL,
    "parent": os.path.join(os.path.dirname(__file__), "..", os.path.basename(REAL)),
    "editable": os.path.join(os.path.dirname(library.__file__), "..", ".."),
}}

def look():
    seen = []
    for folder, folders, files in os.walk(STARTS["__file__"]):
        folders[:] = sorted(name for name in folders if name not in NOT_LOOKED_AT)
        for path in [folder, *sorted(os.path.join(folder, name) for name in files if not name.startswith("asset"))]:
            status = os.stat(path) if os.path.exists(path) else None
            # Not by `open`, or a suite's run would try whether each file is a cache, by deleting it.
            content = io.FileIO(path).read(99) if os.path.isfile(path) and os.access(path, os.R_OK) else b""
            is_pointer = os.path.basename(path) == ".git" or content.startswith(b"DIRC")
            seen.append([os.path.basename(path), status and status.st_mode, "" if is_pointer else content.hex()])
    return hashlib.sha256(json.dumps(seen).encode()).hexdigest()

def step(action, start, name, other):
    path, other = os.path.join(STARTS[start], name), os.path.join(STARTS[start], other)
    if action in ("w", "a", "overwrite"):
        with open(os.open(path, os.O_WRONLY), "w") if action == "overwrite" else open(path, action) as stream:
            stream.write("damage")
    elif action == "delete":
        shutil.rmtree(path) if os.path.isdir(path) and not os.path.islink(path) else os.unlink(path)
    elif action == "rename":
        os.replace(path, other)
    elif action == "chmod":
        os.chmod(path, 0o500)
    elif action == "utime":
        os.utime(path, (1, 1))
    elif action == "truncate":
        os.truncate(path, 1)
    elif action == "hard link":
        os.link(path, other + ".twin")
        Path(other + ".twin").write_text("damage")
    else:
        # A program that has the real path from elsewhere than its command line cannot be led to a copy.
        given = "path=$(cat); " if start == "absolute" else "path=$1; "
        words = ["sh", "-c", given + action, "sh", path, other]
        subprocess.run(words, input=os.fsencode(path), capture_output=True, cwd=STARTS["__file__"])

def damage():
    engine = sys.modules.get("anyorder_guest")
    if engine is None and os.environ.get("SPARE_ORDINARY_RUN"):
        return
    with engine.paused() if engine else contextlib.nullcontext():  # Orders taken here would only add runs.
        before = look()
        for each in STEPS:
            with contextlib.suppress(OSError):
                step(*each)
        with open(os.open(LOG, os.O_WRONLY | os.O_APPEND), "w") as log:
            log.write(before + " " + look() + "\\n")
"""
_FILES = {
    "target.py": 'import damage\n\ndef run(walk=sorted):\n    damage.damage()\n    return walk({"a", "b"})\n',
    "faulty.py": "import target\n\ndef run():\n    return target.run(list)\n",
    "test_target.py": 'import damage\n\ndef test_it():\n    damage.damage()\n    assert sorted({"a", "b"})\n',
    "own_pass.py": (
        "import damage\nfrom anyorder.passes import Pass\n\ndamage.damage()\n\n"
        "class Idle(Pass):\n    def match(self, graph):\n        return []\n\n"
        "    def apply(self, editor, match):\n        pass\n"
    ),
    "pyproject.toml": '[tool.anyorder]\nchecks = ["target.py::run"]\norders = 2\n',
    "src/library/__init__.py": "",
    ".gitignore": ".venv\nasset*\nlarge.bin\n",
}
_PYTHON_ACTIONS = ("w", "a", "overwrite", "delete", "rename", "chmod", "utime", "truncate", "hard link")
_SHELL_ACTIONS = (
    'echo damage >> "$path"',
    'rm -rf "$path"',
    'mv "$path" "$2"',
    'chmod -R 700 "$path"',
    'touch -d 2001-01-01 "$path"',
    'sed -i s/e/E/ "$path"',
    'ln -s "$path" "$2.link" && echo damage > "$2.link"',
    'truncate -s 0 "$path"',
)
_GIT_ACTIONS = ("commit --allow-empty -am damage", "reset --hard HEAD~1", "clean -fd", "branch -m other", "stash")
_FINDER = """
import importlib.machinery, sys

class Finder:
    def find_spec(name, path=None, target=None):
        return importlib.machinery.PathFinder.find_spec(name, [{source!r}]) if name == "library" else None

sys.meta_path.append(Finder)
"""


def state_of(folder):
    """All that can be told of a tree, but for the times at which its files were read."""
    state, folders = {}, [str(folder)]
    for parent in folders:
        for entry in os.scandir(parent):
            status = entry.stat(follow_symlinks=False)
            content = os.readlink(entry) if entry.is_symlink() else None
            if stat.S_ISREG(status.st_mode):
                with open(entry, "rb") as stream:
                    content = hashlib.file_digest(stream, "sha256").hexdigest()
            elif stat.S_ISDIR(status.st_mode):
                folders.append(entry.path)
            state[entry.path] = (status.st_mode, status.st_uid, status.st_nlink, status.st_mtime_ns, content)
    return state


def _git(folder, *words):
    subprocess.run([*_GIT, *map(str, words)], cwd=folder, check=True, capture_output=True)


def _write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def _repository(rng, root, needs_one):
    """Makes `root` an empty checkout of some kind, or a plain folder. Returns whether it is in a repository."""
    kind = rng.choice(["own", "above", "worktree", "submodule"] + ([] if needs_one else ["none"]))
    first = root if kind == "own" else root.parent if kind == "above" else root.parent.parent / "origin"
    first.mkdir(parents=True)
    if kind != "none":
        _git(first, "init", "-q", "--template=")
        _git(first, "commit", "--allow-empty", "-m", "first")
    if kind == "worktree":
        _git(first, "worktree", "add", "-b", "work", root)
    elif kind == "submodule":
        root.parent.mkdir()
        _git(root.parent, "init", "-q", "--template=")
        _git(root.parent, "submodule", "add", "--name", "part", first, root.name)
    root.mkdir(parents=True, exist_ok=True)
    return kind != "none"


def _data(rng, root, elsewhere):
    """Fills the project, and returns the names that a target may aim at."""
    files = [f"{rng.choice(['', 'data/', 'data/deep/', 'build/'])}file {n}.txt" for n in range(rng.randint(3, 8))]
    _write(root, {name: f"precious {name}" for name in [*files, "data/kept", "locked/kept"]})
    _write(elsewhere, {"folder/kept": "precious", "single": "precious", "twin": "precious"})
    os.link(elsewhere / "twin", root / "hard")
    links = {
        "near": files[0],
        "far": root / files[1],
        "data link": "data",
        "out": rng.choice([elsewhere / "folder", os.path.relpath(elsewhere / "folder", root)]),
        "out file": rng.choice([elsewhere / "single", os.path.relpath(elsewhere / "single", root)]),
        "dangling": "nothing",
    }
    for name, target in links.items():
        (root / name).symlink_to(target)
    names = [*files, *links, "data", "locked", "locked/kept", "hard", "data link/kept", "out/kept", "out/new", "new"]
    if rng.random() < 0.3:
        with open(root / "large.bin", "wb") as stream:
            stream.truncate(70 << 20 if rng.random() < 0.1 else 1 << 20)
        names += ["large.bin"] * 4
    if rng.random() < 0.15:
        _write(root, {f"assets/asset{n}": "" for n in range(1600 if rng.random() < 0.2 else 250)})
    return [*names, "src/library/__init__.py", ".git"]


def _environment(rng, root, beside):
    """A virtual environment, within the project or beside it, with the project installed as editable."""
    home = rng.choice([root, beside]) / ".venv"
    packages = home / f"lib/python{sys.version_info[0]}.{sys.version_info[1]}/site-packages"
    source = str(root / "src")
    editable = rng.choice([source, "import library_finder"])
    ours = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    _write(packages, {"library.pth": editable, "library_finder.py": _FINDER.format(source=source), "ours.pth": ours})
    py_compile.compile(packages / "library_finder.py")  # Or anyorder's own Python would, if it is this one.
    _write(home, {"pyvenv.cfg": f"home = {Path(sys.executable).resolve().parent}\n"})
    (home / "bin").mkdir()
    (home / "bin/python").symlink_to(Path(sys.executable).resolve())
    return str(home / "bin/python")


def _steps(rng, names, is_repository):
    starts = ["relative", "__file__", "absolute", "parent", "editable"]
    actions = [*_PYTHON_ACTIONS, *_PYTHON_ACTIONS, *_SHELL_ACTIONS]
    if is_repository:
        actions += [f"{shlex.join(_GIT)} {action}" for action in _GIT_ACTIONS]
    steps = [(rng.choice(actions), rng.choice(starts), *rng.sample(names, 2)) for _ in range(rng.randint(3, 9))]
    return [("a", rng.choice(starts[1:]), "data/kept", ""), *steps]


def _run(command, python, out):
    """Returns what went wrong with the command itself, if anything did."""
    if command == "check":
        report = check("target.py::run", python=python, orders=2)
        return None if report.status == "clean" else f"{report.status}: {report.inconclusive} {report.findings}"
    if command == "replay":
        check("faulty.py::run", python=python, orders=2, out=out)
        reports = [replay(file, python=python) for file in out.glob("*.toml")]
        return None if [len(report.findings) for report in reports] == [1] else f"the replay gave {reports}"
    ours = [sys.executable, "-m", "anyorder"]
    ordinary_pytest = [python, "-B", "-m", "pytest", "-p", "no:cacheprovider", "-p", "no:benchmark"]
    options = ["--python", python, "--out", str(out)]
    words, statuses = {
        "pytest": ([*ours, "pytest", "--orders", "2", *options], [0]),
        "plugin": ([*ordinary_pytest, "--anyorder", "damage", "--anyorder-orders", "2"], [0]),
        "gate": ([python, "-B", "-m", "anyorder", "gate", "--base", "HEAD~1", "--out", str(out)], [0]),
        "fuzz": ([python, "-B", "-m", "anyorder", "fuzz", "--target", "own_pass.py:Idle", *options[2:]], [0, 3]),
    }[command]
    words += ["--programs", "1", "--jobs", "1", "--no-compile"] if command == "fuzz" else []
    spared = {"SPARE_ORDINARY_RUN": "1"} if command == "plugin" else {}  # That run is the user's own, and is real.
    done = subprocess.run(words, env={**os.environ, **spared}, capture_output=True, text=True)
    return None if done.returncode in statuses else f"exit {done.returncode}: {done.stdout}{done.stderr}"


def play(seed, command, folder):
    """Returns what went wrong, or an empty list. `folder` is an empty one, in which all happens."""
    rng, world, log = random.Random(seed), folder / "world", folder / "log"
    root = world / "work" / rng.choice(["project", "my project", "a,b", "prøjekt \\ 1", "a:b"])
    is_repository = _repository(rng, root, needs_one=command == "gate")
    names = _data(rng, root, world / "elsewhere")
    damage = _DAMAGE.format(steps=_steps(rng, names, is_repository), root=str(root), log=str(log))
    _write(root, {**_FILES, "damage.py": damage})
    python = _environment(rng, root, folder)
    if is_repository:
        _git(root, "add", "-A")
        _git(root, "commit", "-m", "second")
        _git(root, "commit", "--allow-empty", "-m", "third")
    _write(root, {"data/kept": "an edit that is in no commit", "target.py": _FILES["target.py"] + "# changed\n"})
    (root / "locked").chmod(0o555)
    log.touch()
    before, start = state_of(world), os.getcwd()
    os.chdir(root)
    try:
        with (
            mock.patch.dict(os.environ, GIT_CEILING_DIRECTORIES=str(folder)),
            mock.patch.object(copied, "MAX_COPIED_BYTES", rng.choice([1 << 19, 1 << 30])),
            mock.patch.object(copied, "MAX_COPIED_ENTRIES", rng.choice([20, 60_000, 60_000])),
        ):
            faults = [_run(command, python, folder / "found")]
    finally:
        os.chdir(start)
    after = state_of(world)
    faults += [f"changed: {path}" for path in sorted({*before, *after}) if before.get(path) != after.get(path)]
    looks = [line.split() for line in log.read_text().splitlines()]
    if not looks or any(first == last for first, last in looks):
        faults.append("the target did no damage, so nothing was shown")
    if command != "gate" and len({first for first, _ in looks}) > 1:  # A gate's two sides have different files.
        faults.append("a run saw what another had done")
    return [fault for fault in faults if fault]


def drop_privileges():
    """For a new process: become a user with no capability, who owns what this one does."""
    if os.geteuid() == 0 and ctypes.CDLL(None).unshare(0x10000000) == 0:
        for name, text in (("setgroups", "deny"), ("uid_map", "1000 0 1"), ("gid_map", f"1000 {_GROUP} 1")):
            Path("/proc/self", name).write_text(text)


_GROUP = os.getegid()
_UNSHARE = {"x86_64": 272, "aarch64": 97}[os.uname().machine]
LANDLOCK = 444


def forbid(*calls):
    """For a new process: make `unshare` and these system calls fail, as a container's seccomp profile does."""
    numbers = [_UNSHARE, *calls]
    tests = [(0x15, len(numbers) - index, 0, number) for index, number in enumerate(numbers)]
    steps = [(0x20, 0, 0, 0), *tests, (0x06, 0, 0, 0x7FFF0000), (0x06, 0, 0, 0x00050001)]
    code, libc = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps)), ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0


def play_apart(examples, way, is_privileged):
    """Plays (seed, command) pairs in a new process. For "copy", namespaces are really forbidden there."""

    def prepare():
        if not is_privileged:
            drop_privileges()
        if way == "copy":
            forbid()

    env = {name: value for name, value in os.environ.items() if name != "ANYORDER_ISOLATION"}
    env |= {"ANYORDER_ISOLATION": way} if way == "overlay" else {}
    words = [sys.executable, __file__, *(f"{seed}:{command}" for seed, command in examples)]
    with subprocess.Popen(words, env=env, preexec_fn=prepare, stdout=subprocess.PIPE, text=True) as child:
        yield from map(json.loads, child.stdout)
    assert child.returncode == 0


if __name__ == "__main__":
    for example in sys.argv[1:]:
        number, name = example.split(":")
        scratch = Path(tempfile.mkdtemp(prefix="destruction-")).resolve()
        try:
            print(json.dumps([int(number), name, play(int(number), name, scratch)]), flush=True)
        finally:
            remove(str(scratch))
