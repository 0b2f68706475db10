"""Whether the real files survive random destructive targets. See docs/benchmarks/isolation.md."""

import argparse
import sys
from collections import Counter
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from destruction import COMMANDS, play_apart

from anyorder.harness.isolation.opening import WAYS

_CYCLE = 25  # Of so many examples, one is for each of the slower commands, and the rest are for `check`.


def command_of(seed: int) -> str:
    return COMMANDS[seed % _CYCLE] if seed % _CYCLE < len(COMMANDS) else "check"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("way", choices=WAYS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=300)
    arguments = parser.parse_args()
    seeds, safe = range(arguments.first, arguments.first + arguments.count), Counter[str]()
    for is_privileged in (True, False):
        examples = [(seed, command_of(seed)) for seed in seeds if (seed % 2 == 0) == is_privileged]
        for seed, command, faults in play_apart(examples, arguments.way, is_privileged):
            safe[command] += not faults
            if faults:
                print(f"seed {seed}, {command}:", *faults, sep="\n  ", flush=True)
    print(f"{arguments.way}: {safe.total()} of {len(seeds)} held: {dict(safe)}")


if __name__ == "__main__":
    main()
