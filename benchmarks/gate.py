"""How steady the gate is over seeds, and what it costs next to `check`. See docs/benchmarks/gate.md."""

import argparse
import resource
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gate_repos import BUGGY, CLEAN, CONFIG, Repo, project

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
SCENARIOS = {
    "clean commit": (CLEAN, {"comp/lowering.py": "# A comment.\n" + CLEAN}),
    "new bug": (CLEAN, {"comp/lowering.py": BUGGY}),
    "rare old bug, renamed and reworded": (RARE, RENAMED),
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, base: str, change: dict[str, str | None], seeds: int) -> str:
    repo = Repo.create(folder / "repo", project(base, CONFIG.replace("orders = 4", "orders = 60")))
    repo.commit(change)
    verdicts, gate_cpu, check_cpu = Counter[str](), 0.0, 0.0
    for seed in range(seeds):
        flags, began = (f"--seed={seed}", f"--out={folder / 'found'}"), cpu_seconds()
        ran = repo.gate(*flags)
        between = cpu_seconds()
        found = repo.run("check", *flags).code == 1
        gate_cpu, check_cpu = gate_cpu + between - began, check_cpu + cpu_seconds() - between
        verdicts[
            f"exit {ran.code}, {' '.join(ran.states) or 'no finding'}, head's search {'hit' if found else 'clean'}"
        ] += 1
    listed = "; ".join(f"{count} x ({verdict})" for verdict, count in verdicts.most_common())
    return f"{listed}; {gate_cpu / seeds:.1f} CPU s a gate, {gate_cpu / check_cpu:.1f} times `check`"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = parser.parse_args().seeds
    for name, (base, change) in SCENARIOS.items():
        with tempfile.TemporaryDirectory() as folder:
            print(f"{name}: {measure(Path(folder), base, change, seeds)}", flush=True)


if __name__ == "__main__":
    main()
