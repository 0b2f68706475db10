"""How steady the gate is over seeds, and what it costs. See docs/benchmarks/gate.md."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gate_repos import CLEAN, CONFIG, Repo, project
from meters import cpu_seconds

CHECKS = 3
RARE = """
def lower(names):
    spelled = "".join(letter for letter in set("abcde"))
    assert spelled != "cadeb"
    return len(spelled)
"""
RENAMED = {
    "comp/lowering.py": None,
    "comp/__init__.py": "from .spelling import spell as lower\n",
    "comp/spelling.py": RARE.replace("lower", "spell").replace("letter ", "each "),
}
WIDE = CLEAN.replace("set(names)", "{*names, *'defghijk'}")  # Too many orders to try them all, so seeds differ.
SCENARIOS = {
    "clean commit": (WIDE, {"comp/lowering.py": "# A comment.\n" + WIDE}),
    "rare old bug, renamed and reworded": (RARE, RENAMED),
}


def measure(folder: Path, base: str, change: dict[str, str | None], seeds: int) -> str:
    repo = Repo.create(folder / "repo", project(base, CONFIG.replace("orders = 2", "orders = 40")))
    repo.commit(change)
    began = cpu_seconds()
    runs = [repo.gate(f"--seed={seed}") for seed in range(seeds)]
    verdicts = Counter(f"exit {ran.code}, {' '.join(ran.states) or 'no finding'}" for ran in runs)
    between = cpu_seconds()
    for seed in range(CHECKS):
        repo.run("check", f"--seed={seed}")
    gate, check = (between - began) / seeds, (cpu_seconds() - between) / CHECKS
    listed = "; ".join(f"{count} x ({verdict})" for verdict, count in verdicts.most_common())
    return f"{listed}; {gate:.1f} CPU s a gate, {gate / check:.1f} times `check`"


def cost_of_file(folder: Path, lines: int) -> float:
    """CPU seconds for a gate whose branch edits every tenth function of a file in which most statements are alike."""

    def source(increment: int) -> str:
        bodies = (
            f"    total = len(names)\n    total += {increment if at % 10 == 0 else 1}\n" for at in range(lines // 4)
        )
        return CLEAN + "".join(f"def step_{at}(names):\n{body}    return total\n" for at, body in enumerate(bodies))

    repo = Repo.create(folder / "repo", project(source(1)))
    repo.commit({"comp/lowering.py": source(2)})
    began = cpu_seconds()
    assert repo.gate("--seed=0").code == 0
    return cpu_seconds() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    for lines in (1300, 13000):
        with tempfile.TemporaryDirectory() as folder:
            print(f"a changed file of {lines:,} lines: {cost_of_file(Path(folder), lines):.1f} CPU s", flush=True)
    for name, (base, change) in SCENARIOS.items() if seeds else ():
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: {measure(Path(folder), base, change, seeds)}", flush=True)


if __name__ == "__main__":
    main()
