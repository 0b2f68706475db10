"""The gate's verdicts on random histories, against the known truth. See docs/benchmarks/gate.md."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from gate_histories import play


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500)
    arguments = parser.parse_args()
    agreed, states = 0, Counter[str]()
    for seed in range(arguments.first, arguments.first + arguments.count):
        with tempfile.TemporaryDirectory() as folder:
            steps, truth, found = play(seed, Path(folder))
        agreed += truth == found
        states.update(state for state, _, _ in truth)
        if truth != found:
            print(f"seed {seed}, {', '.join(steps)}:\n  truth {truth}\n  gate  {found}", flush=True)
    seconds = sum(os.times()[:4]) / arguments.count
    print(f"{agreed} of {arguments.count} agree; the truth has {dict(states)}; {seconds:.1f} CPU s a history")


if __name__ == "__main__":
    main()
