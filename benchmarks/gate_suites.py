"""The gate's choice of tests on real suites: is its verdict that of all tests, and how much time does it save?

    pip download --no-deps --no-binary toolz,sqlparse toolz==1.0.0 sqlparse==0.5.3
    python benchmarks/gate_suites.py --work SCRATCH toolz-1.0.0.tar.gz sqlparse-0.5.3.tar.gz

Results are kept in SCRATCH, and a later call goes on where this one stopped.
"""

from __future__ import annotations

import argparse
import json
import math
import resource
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gate_commits import HARMLESS, REGRESSIONS, Loop, harmless, regression, usable_loops

_CONFIG = '\n[tool.anyorder]\npackages = ["{package}"]\npytest = {{ orders = {orders} }}\n'
_KINDS = [*HARMLESS, *REGRESSIONS, *REGRESSIONS]  # For each project.
_SMALL_LOOP = 10  # Items.


def git(folder: Path, *words: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True)


def prepare(sdist: Path, work: Path, orders: int) -> tuple[Path, list[Loop]]:
    """A repository whose tag `release` holds the sdist, and its usable loops in a seeded order."""
    name = sdist.name.removesuffix(".tar.gz")
    folder, listing, package = work / name, work / f"{name}.json", name.partition("-")[0]
    if not listing.exists():
        shutil.unpack_archive(sdist, work, filter="data")
        with (folder / "pyproject.toml").open("a") as stream:
            stream.write(_CONFIG.format(package=package, orders=orders))
        (folder / ".gitignore").write_text("__pycache__\n.pytest_cache\n")
        for words in (["init"], ["add", "--all"], ["commit", "--message=Release"], ["tag", "release"]):
            git(folder, *words)
        loops = usable_loops(folder, package, len(_KINDS))
        git(folder, "reset", "--hard")
        subprocess.run([sys.executable, "-m", "pytest"], cwd=folder, capture_output=True)  # Leaves its bytecode.
        listing.write_text(json.dumps(loops))
    git(folder, "reset", "--hard", "release")
    return folder, [Loop(*each) for each in json.loads(listing.read_text())]


def commits(folder: Path, loops: list[Loop]) -> Iterator[tuple[str, Loop, tuple[bytes, ...]]]:
    """Each kind, with a loop and the two versions of its file."""
    sources = {loop.file: (folder / loop.file).read_bytes() for loop in loops}
    spares = [loop for loop in loops if loop.matters and loop.size <= _SMALL_LOOP]
    for number, kind in enumerate(_KINDS):
        loop = loops[number % len(loops)]
        if kind in REGRESSIONS and not loop.matters:  # Losing its order would be no regression.
            loop = spares[number % len(spares)]
        source = sources[loop.file]
        yield kind, loop, (source, harmless(source, loop, kind)) if kind in HARMLESS else regression(source, loop, kind)


def gate(folder: Path, *flags: str) -> dict[str, Any]:
    file, before = folder.parent / "report.json", sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    outputs = [f"--json={file}", f"--out={folder.parent / 'found'}"]
    file.unlink(missing_ok=True)
    command = [sys.executable, "-P", "-m", "anyorder.cli", "gate", "--base=HEAD", *outputs, *flags]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if not file.exists():
        sys.exit(done.stderr)
    report = json.loads(file.read_text())
    return {
        "verdict": [done.returncode, sorted([each["id"], each["state"]] for each in report["findings"])],
        "cpu": sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before,
        "tests": report["chosen_tests"],
        "said": done.stdout,
    }


def measure(folder: Path, loop: Loop, versions: tuple[bytes, ...]) -> dict[str, Any]:
    git(folder, "reset", "--hard", "release")
    (folder / loop.file).write_bytes(versions[0])
    git(folder, "commit", "--all", "--allow-empty", "--message=Base")
    (folder / loop.file).write_bytes(versions[1])
    chosen = gate(folder)
    # Where the gate chose every test, `--all-tests` would repeat the very same runs.
    is_partial = chosen["tests"]["chosen"] < chosen["tests"]["offered"]
    return {"chosen": chosen, "all": gate(folder, "--all-tests") if is_partial else chosen, "is_partial": is_partial}


def print_table(results: list[dict[str, Any]]) -> None:
    groups = defaultdict(list)
    for result in results:
        total = "**all harmless**" if result["kind"] in HARMLESS else "**all regressions**"
        for name in (result["kind"], total, f"**{result['project']}**"):
            groups[name].append(result)
    print("| commits | number | same verdict | failed | passed | left tests out | tests run | CPU time |")
    print("| --- " * 8 + "|")
    for name, group in sorted(groups.items(), key=lambda item: item[0].startswith("*")):
        same = sum(each["chosen"]["verdict"] == each["all"]["verdict"] for each in group)
        failed, passed = (sum(each["chosen"]["verdict"][0] == code for each in group) for code in (1, 0))
        chosen, offered = (sum(each["chosen"]["tests"][key] for each in group) for key in ("chosen", "offered"))
        with_choice, with_all = (sum(each[way]["cpu"] for each in group) for way in ("chosen", "all"))
        counts = (len(group), same, failed, passed, sum(each["is_partial"] for each in group))
        print(f"| {name} | {' | '.join(map(str, counts))} | {chosen / offered:.0%} | {with_choice / with_all:.0%} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sdists", nargs="+", type=Path)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--orders", type=int, default=4)
    parser.add_argument("--harmless-only", action="store_true")
    parser.add_argument("--seconds", type=float, default=math.inf, help="start no commit after this long")
    arguments = parser.parse_args()
    work, deadline, results = arguments.work.resolve(), time.monotonic() + arguments.seconds, []
    work.mkdir(parents=True, exist_ok=True)
    for sdist in arguments.sdists:
        folder, loops = prepare(sdist, work, arguments.orders)
        for number, (kind, loop, versions) in enumerate(commits(folder, loops)):
            file = work / f"{folder.name}-{number}.json"
            is_wanted = kind in HARMLESS or not arguments.harmless_only
            if is_wanted and not file.exists() and time.monotonic() < deadline:
                about = {"project": folder.name, "kind": kind, "function": loop.function}
                file.write_text(json.dumps({**about, **measure(folder, loop, versions)}))
            if file.exists():
                results.append(json.loads(file.read_text()))
    print_table(results)


if __name__ == "__main__":
    main()
