"""Order regressions and harmless commits in a git copy of DaCe, each gated. See docs/benchmarks/gate.md."""

import argparse
import ast
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gate_repos import Repo

from anyorder.fuzz.records import RecordedPass, add_record

CONFIG = """
[tool.anyorder]
packages = ["dace"]
python = {python}
fuzz = {{ target = "dace", corpus = {corpus}, compile = false }}
campaign = {{ time = {seconds} }}
"""
PLAIN = {"OrderedSet": "set", "sorted": "list"}
HARMLESS = {"OrderedSet": "(lambda *items: OrderedSet(*items))", "sorted": "(lambda items: sorted(list(items)))"}
# These need a GPU, or a person at a terminal.
NOT_CAMPAIGNED = ("gpu", "kernel", "optimizer.py")


class Edit(NamedTuple):
    """One name in DaCe's source, and what replaces it."""

    file: str
    line: int
    column: int
    old: str
    new: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column} {'regression' if self.new in PLAIN.values() else 'harmless'}"


def ordering_names(node: ast.AST) -> Iterator[ast.Name]:
    """Each `OrderedSet` that makes a set, and each `sorted` without a key, but for those in messages."""
    if isinstance(node, ast.Call) and not node.keywords:
        names = [node.func, *node.args[:1]] if ast.unparse(node.func) == "defaultdict" else [node.func]
        yield from (name for name in names if isinstance(name, ast.Name) and name.id in PLAIN)
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.JoinedStr):
            yield from ordering_names(child)


def edits(top: Path, regressions: int, harmless: int) -> list[Edit]:
    """A seeded sample of all the places, with a harmless commit after every few regressions."""
    files = sorted(top.glob("dace/transformation/**/*.py"))
    places = [
        (file.relative_to(top).as_posix(), name.lineno, name.col_offset, name.id)
        for file in files
        if not any(word in file.name for word in NOT_CAMPAIGNED)
        for name in ordering_names(ast.parse(file.read_bytes()))
    ]
    drawn = Random(0).sample(places, regressions + harmless)
    every = len(drawn) // max(harmless, 1)
    is_harmless = [at % every == every - 1 and at < every * harmless for at in range(len(drawn))]
    return [Edit(*each, (HARMLESS if mild else PLAIN)[each[3]]) for each, mild in zip(drawn, is_harmless, strict=True)]


def prepare(work: Path, python: str, graphs: Path) -> Repo:
    if (work / "repo").exists():
        return Repo(work / "repo")
    ask = "import importlib.util as u; print(u.find_spec('dace').submodule_search_locations[0])"
    installed = subprocess.check_output([python, "-c", ask], text=True).strip()
    shutil.copytree(graphs / "dace-tests", work / "corpus")
    for name, passes in json.loads((graphs / "dace-tests-passes.json").read_text()).items():
        add_record(work / "corpus" / name, map(RecordedPass, passes))
    repo = Repo.create(work / "repo", {})
    shutil.copytree(installed, repo.top / "dace")  # With its bytecode, as in a tree that is worked in.
    return repo


def gate(repo: Repo, edit: Edit, jobs: int) -> dict[str, Any]:
    file = repo.top / edit.file
    original = file.read_bytes()
    lines = original.split(b"\n")
    text = lines[edit.line - 1]
    lines[edit.line - 1] = text[: edit.column] + edit.new.encode() + text[edit.column + len(edit.old) :]
    file.write_bytes(b"\n".join(lines))
    began, cpu = time.monotonic(), sum(os.times()[2:4])
    try:
        ran = repo.gate(f"--jobs={jobs}", f"--out={repo.top.parent / 'found'}")
    finally:
        file.write_bytes(original)
    new = [finding for finding in ran.report.get("findings", ()) if finding["state"] == "new"]
    on_line = any((at["file"], at["line"]) == (edit.file, edit.line) for each in new for at in each["blame"])
    choices = [each["met"] for each in ran.report.get("choices", ())]
    fate = "met a choice" if any(choices) else "no choice" if choices else "reached"
    return {
        "verdict": {0: "passed", 1: "blocked on its line" if on_line else "blocked"}.get(ran.code, f"exit {ran.code}"),
        "line": "unreached" if ran.report.get("unreached") else fate,
        "wall": round(time.monotonic() - began),
        "cpu": round(sum(os.times()[2:4]) - cpu),
        "said": ran.out + ran.err,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="an interpreter with DaCe 2.0.0b2")
    parser.add_argument("--graphs", type=Path, required=True, help="holds dace-tests/ and dace-tests-passes.json")
    parser.add_argument("--work", type=Path, required=True, help="keeps the copy and the results, to go on later")
    parser.add_argument("--seconds", type=int, default=120, help="for each campaign's search")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--limit", type=int, default=40, help="gates to run in this call")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    repo, saved = prepare(work, arguments.python, arguments.graphs), work / "results.json"
    settings = {"python": os.path.abspath(arguments.python), "corpus": str(work / "corpus")}
    if saved.exists():  # A call that was killed may have left its edit.
        repo.git("checkout", "--", ".")
    config = CONFIG.format(seconds=arguments.seconds, **{key: json.dumps(text) for key, text in settings.items()})
    repo.commit({"pyproject.toml": config})
    repo.make_base()
    results = json.loads(saved.read_text()) if saved.exists() else {}
    saved.write_text(json.dumps(results))
    for edit in [each for each in edits(repo.top, 30, 10) if str(each) not in results][: arguments.limit]:
        results[str(edit)] = result = gate(repo, edit, arguments.jobs)
        saved.write_text(json.dumps(results, indent=1))
        print(f"{edit}: {result['verdict']}; {result['line']}; {result['wall']} s, {result['cpu']} CPU s", flush=True)
    rows = Counter((name.split()[1], each["verdict"], each["line"]) for name, each in results.items())
    for row, count in sorted(rows.items()):
        print(f"{count:3} x {', '.join(row)}")


if __name__ == "__main__":
    main()
