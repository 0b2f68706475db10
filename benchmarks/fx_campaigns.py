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
BARE_SHARE = 0.15
"""The bare loop's time, as a share of the search's."""


class BareLoop:
    """It runs in short turns between the campaign's tasks, so that both meet the same drift in the machine's speed."""

    def __init__(self, process):
        self._process = process
        self.changed = self.seconds = 0
        self.run_for(0)  # Waits for its imports.

    def run_for(self, seconds):
        print(seconds, file=self._process.stdin, flush=True)
        changed, spent = map(float, self._process.stdout.readline().split())
        self.changed, self.seconds = self.changed + changed, self.seconds + spent


class CpuByTask(Observer):
    """A campaign with one worker does one task at a time, so the time between the ends of two is the second one's."""

    def __init__(self, bare_loop):
        self.starting = self.searching = self.triaging = 0.0
        self._bare_loop, self._last_reading, self._searches = bare_loop, cpu_seconds(), 0

    def progress(self, state):
        if state.pending:
            return
        spent = self.since_last_task()
        if not state.tickets:
            self.starting += spent
        elif state.searches > self._searches:
            self.searching += spent
            self._bare_loop.run_for(spent * BARE_SHARE)
        else:
            self.triaging += spent
        self._last_reading, self._searches = cpu_seconds(), state.searches

    def since_last_task(self):
        return cpu_seconds() - self._last_reading


def measure(python, name, seconds, seed):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([python, BARE_LOOP, name], **pipes) as process, tempfile.TemporaryDirectory() as out:
        cpu = CpuByTask(bare_loop := BareLoop(process))
        spec = TargetSpec("fx", (name,), python=python)
        settings = Settings(spec, seed=seed, seconds=seconds * (1 + BARE_SHARE), jobs=1, out=Path(out))
        report = run_campaign(settings, cpu)
        spent = cpu.starting + cpu.searching + cpu.triaging + cpu.since_last_task()
        programs = [Path(out, Path(each.reproducer).stem, "before.fx").read_text() for each in report.findings]
    changed = report.details["passes"][name]["applications"]
    bare, search, all_in = bare_loop.changed / bare_loop.seconds, changed / cpu.searching, changed / spent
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
