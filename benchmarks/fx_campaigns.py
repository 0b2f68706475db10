"""A campaign on each torch.fx pass against a bare loop, in CPU time, with what it finds.

    python benchmarks/fx_campaigns.py PYTHON_WITH_TORCH [--passes A,B] [--seconds 90] [--seed N]

Both sides count only the variants in which the pass changed its input. The bare loop's time leaves out its imports.
The campaign has two rates. That of its search counts making programs, running and judging variants, and controls.
The all-in rate also counts starting, and confirming, reducing and blaming whatever the search finds.
"""

import argparse
import random
import subprocess
import tempfile
import textwrap
import time
from pathlib import Path

from meters import cpu_seconds

from anyorder.fuzz.campaign import Observer, Settings, run_campaign
from anyorder.fuzz.targets import TargetSpec

BARE_LOOP = Path(__file__).resolve().with_name("fx_bare_loop.py")
BARE_SHARE = 0.1


class CpuByTask(Observer):
    """A campaign with one worker does one task at a time, so the time between the ends of two is the second one's."""

    def __init__(self):
        self.starting = self.searching = self.triaging = 0.0
        self._last_reading, self._searches = cpu_seconds(), 0

    def progress(self, state):
        if state.pending:
            return
        reading = cpu_seconds()
        spent, self._last_reading = reading - self._last_reading, reading
        if not state.tickets:
            self.starting += spent
        elif state.searches > self._searches:
            self.searching += spent
        else:
            self.triaging += spent
        self._searches = state.searches


def measure(python, name, seconds, seed):
    printed = subprocess.check_output([python, BARE_LOOP, name, str(seconds * BARE_SHARE)], text=True)
    variants, spent = map(float, printed.split()[-2:])
    bare = variants / spent
    with tempfile.TemporaryDirectory() as out:
        spec, began, cpu = TargetSpec("fx", (name,), python=python), cpu_seconds(), CpuByTask()
        report = run_campaign(Settings(spec, seed=seed, seconds=seconds, jobs=1, out=Path(out)), cpu)
        spent = cpu_seconds() - began
        programs = [Path(out, Path(each.reproducer).stem, "before.fx").read_text() for each in report.findings]
    changed = report.details["passes"][name]["applications"]
    search, all_in = changed / cpu.searching, changed / spent
    print(
        f"{name}: bare loop {bare:.0f} a second, search {search:.0f} (ratio {search / bare:.2f}), "
        f"all in {all_in:.0f} (ratio {all_in / bare:.2f})"
    )
    print(
        f"  {report.variants} variants of {report.programs} programs in {spent:.0f} CPU s, of which "
        f"starting {cpu.starting:.0f}, search {cpu.searching:.0f}, findings {cpu.triaging:.0f}",
        flush=True,
    )
    for finding, program in zip(report.findings, programs, strict=True):
        print(f"  {finding.kind}, {finding.order}, {finding.nodes} nodes: {finding.difference.splitlines()[0][:80]}")
        print(textwrap.indent(program, "      "), flush=True)


def time_to_first_result(python, name, seed):
    """A whole campaign of one batch of programs, by the clock."""
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as out:
        report = run_campaign(Settings(TargetSpec("fx", (name,), python=python), seed=seed, programs=12, out=Path(out)))
    print(f"{name}: {report.variants} variants were judged and reported after {time.monotonic() - began:.0f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--passes", default="dce,split_module,partitioner,reinplace")
    parser.add_argument("--seconds", type=float, default=90)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    print("seed", options.seed)
    time_to_first_result(options.python, "inductor_joint", options.seed)  # No pass takes longer to start.
    for name in options.passes.split(","):
        measure(options.python, name, options.seconds, options.seed)


if __name__ == "__main__":
    main()
