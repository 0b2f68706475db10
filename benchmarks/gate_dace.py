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
PLAIN = {"OrderedSet": "set", "sorted": "(lambda items, **_: list(items))"}
HARMLESS = {
    "OrderedSet": "(lambda *items: OrderedSet(*items))",
    "sorted": "(lambda items, **how: sorted(items, **how))",
}
PASSES, GRAPH_CODE = "dace/transformation", "dace/sdfg"
"""The passes have too few sites, so the graph code that they call makes up the number."""
REGRESSIONS, HARMLESS_COMMITS = 30, 10


class WalkedContainer(NamedTuple):
    """One name in DaCe's source."""

    file: str
    line: int
    column: int
    name: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def replace_in(self, top: Path, new: str) -> None:
        lines = (top / self.file).read_bytes().split(b"\n")
        text = lines[self.line - 1]
        lines[self.line - 1] = text[: self.column] + new.encode() + text[self.column + len(self.name) :]
        (top / self.file).write_bytes(b"\n".join(lines))


def ordering_names(node: ast.AST) -> Iterator[ast.Name]:
    """Each `OrderedSet` that makes a set, and each `sorted`, but for those in messages."""
    if isinstance(node, ast.Call):
        names = [node.func, *node.args[:1]] if ast.unparse(node.func) == "defaultdict" else [node.func]
        yield from (name for name in names if isinstance(name, ast.Name) and name.id in PLAIN)
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.JoinedStr):
            yield from ordering_names(child)


def sites_in(top: Path) -> list[WalkedContainer]:
    return sorted(
        WalkedContainer(file.relative_to(top).as_posix(), name.lineno, name.col_offset, name.id)
        for folder in (PASSES, GRAPH_CODE)
        for file in (top / folder).rglob("*.py")
        if "gpu" not in file.name  # A campaign leaves those passes out.
        for name in ordering_names(ast.parse(file.read_bytes()))
    )


def census(repo: Repo, python: str, graphs: Path) -> dict[WalkedContainer, str]:
    """The sites whose order DaCe reads. Making any other plain is no regression."""
    sites, saved = sites_in(repo.top), repo.top.with_name("census.json")
    if not saved.exists():
        for number, site in reversed(list(enumerate(sites))):
            site.replace_in(repo.top, f"__import__('dace_order_census').at({number}, {site.name})")
        command = [python, Path(__file__).with_name("dace_order_census.py"), graphs]
        environment = {**os.environ, "PYTHONPATH": str(repo.top), "PYTHONWARNINGS": "ignore"}
        said = subprocess.check_output(command, env=environment, text=True)
        repo.git("checkout", "--", ".")
        saved.write_text(said.splitlines()[-1])
    return {sites[int(number)]: level for number, level in json.loads(saved.read_text()).items()}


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


def gate(repo: Repo, site: WalkedContainer, text: str, jobs: int) -> dict[str, Any]:
    site.replace_in(repo.top, text)
    began = time.monotonic()
    try:
        ran = repo.gate(f"--jobs={jobs}", f"--out={repo.top.parent / 'found'}")
    finally:
        repo.git("checkout", "--", ".")
    new = [finding for finding in ran.report.get("findings", ()) if finding["state"] == "new"]
    on_line = any((at["file"], at["line"]) == (site.file, site.line) for each in new for at in each["blame"])
    choices = [each["met"] for each in ran.report.get("choices", ())]
    fate = "met a choice" if any(choices) else "no choice" if choices else "reached"
    return {
        "verdict": {0: "passed", 1: "blocked on its line" if on_line else "blocked"}.get(ran.code, f"exit {ran.code}"),
        "line": "unreached" if ran.report.get("unreached") else fate,
        "wall": round(time.monotonic() - began),
        "said": ran.out + ran.err,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--python", required=True, help="an interpreter with DaCe 2.0.0b2")
    parser.add_argument("--graphs", type=Path, required=True, help="holds dace-tests/ and dace-tests-passes.json")
    parser.add_argument("--work", type=Path, required=True, help="keeps the copy and the results, to go on later")
    parser.add_argument("--seconds", type=int, default=120, help="for each campaign's search")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--part", default="1/1", metavar="I/N", help="only every Nth gate, from the Ith")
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
    truth = census(repo, arguments.python, arguments.graphs)
    print(f"{len(truth)} of {len(sites_in(repo.top))} sites are walked: {dict(Counter(truth.values()))}", flush=True)
    drawn = Random(0).sample(sorted(truth), len(truth))
    drawn.sort(key=lambda site: not site.file.startswith(PASSES))
    edits = [(site, truth[site], PLAIN) for site in drawn[:REGRESSIONS]]
    edits += [(site, "harmless", HARMLESS) for site in drawn[:HARMLESS_COMMITS]]
    number, parts = map(int, arguments.part.split("/"))
    for site, kind, texts in edits[number - 1 :: parts]:
        if (name := f"{site}: {kind}") not in results:
            results[name] = result = gate(repo, site, texts[site.name], arguments.jobs)
            saved.write_text(json.dumps(results, indent=1))
            print(f"{name}; {result['verdict']}; {result['line']}; {result['wall']} s", flush=True)
    rows = Counter((name.partition(": ")[2], each["verdict"], each["line"]) for name, each in results.items())
    for row, count in sorted(rows.items()):
        print(f"{count:3} x {'; '.join(row)}")


if __name__ == "__main__":
    main()
