"""A user's class against a bare loop, on files that name their own passes: xDSL's lit tests.

    python benchmarks/plugin_speed.py PYTHON_WITH_XDSL XDSL_SOURCE/tests/filecheck [--files 24] [--seconds 40]

Both sides include their imports of passes and dialects. The campaign also pays for starting, for the other passes,
and for reducing whatever it finds.
"""

import argparse
import math
import re
import subprocess
import tempfile
import time
from pathlib import Path
from random import Random

from meters import cpu_seconds

from anyorder.fuzz.campaign import Observer, Settings, run_campaign
from anyorder.fuzz.targets import TargetSpec

CLASS_FILE = Path(__file__).resolve().with_name("xdsl_class.py")
ONE_PLAIN_PASS = re.compile(r"^// RUN: xdsl-opt (?:%s )?-p [\w-]+ (?:%s )?\|", re.MULTILINE)
BARE_LISTINGS = 20


class FirstResult(Observer):
    """The seconds from its making until the campaign has finished with a program."""

    def __init__(self):
        self._began, self.seconds = time.monotonic(), float("nan")

    def progress(self, state):
        if state.tally.programs and math.isnan(self.seconds):
            self.seconds = time.monotonic() - self._began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=24)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--target", default=f"{CLASS_FILE}:Xdsl", help="`xdsl` measures the built-in target instead.")
    options = parser.parse_args()
    usable = [file for file in sorted(options.folder.rglob("*.mlir")) if ONE_PLAIN_PASS.search(file.read_text("utf-8"))]
    files = Random(1).sample(usable, options.files)

    printed = subprocess.check_output([options.python, CLASS_FILE, str(BARE_LISTINGS), *files], text=True)
    variants, seconds = map(float, printed.split()[-2:])
    print(f"bare loop: {variants:.0f} variants in {seconds:.1f} CPU s, {(bare := variants / seconds):.1f} a second")

    with tempfile.TemporaryDirectory() as out:
        spec, began = TargetSpec(options.target, python=options.python), cpu_seconds()
        settings = Settings(spec, seed=1, seconds=options.seconds, corpus=tuple(files), out=Path(out))
        report = run_campaign(settings, first := FirstResult())
        seconds = cpu_seconds() - began
    applied = sum(row["applications"] for row in report.details["passes"].values())
    print(f"campaign: {report.variants} variants in {seconds:.1f} CPU s, and {len(report.findings)} findings")
    rate = applied / seconds
    print(f"a pass changed its input in {applied}: {rate:.1f} a second, {rate / bare:.2f} of the bare loop")
    print(f"first result after {first.seconds:.1f} s")


if __name__ == "__main__":
    main()
