"""A campaign on each torch.fx pass against a bare loop, in CPU time.

    python benchmarks/fx_campaigns.py PYTHON_WITH_TORCH [--passes A,B] [--seconds 30]

Both sides count only the variants in which the pass changed its input. The bare loop's time leaves out its imports.
The campaign's has everything: starting, controls, and reducing and blaming whatever it finds.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

from meters import cpu_seconds

from anyorder.fuzz.campaign import Settings, run_campaign
from anyorder.fuzz.targets import TargetSpec

BARE_LOOP = Path(__file__).resolve().with_name("fx_bare_loop.py")
BARE_SHARE = 0.2


def row(python, name, seconds):
    printed = subprocess.check_output([python, BARE_LOOP, name, str(seconds * BARE_SHARE)], text=True)
    variants, spent = map(float, printed.split()[-2:])
    bare = variants / spent
    with tempfile.TemporaryDirectory() as out:
        spec, began = TargetSpec("fx", (name,), python=python), cpu_seconds()
        report = run_campaign(Settings(spec, seed=1, seconds=seconds, out=Path(out)))
        spent = cpu_seconds() - began
    rate = report.details["passes"][name]["applications"] / spent
    return f"| {name} | {bare:.0f} | {rate:.0f} | {rate / bare:.2f} | {report.variants} | {len(report.findings)} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("--passes", default="split_module,replace_pattern,dce,inductor_post_grad")
    parser.add_argument("--seconds", type=float, default=30)
    options = parser.parse_args()
    print("| Pass | Bare loop | Campaign | Ratio | Variants | Findings |\n|" + " --- |" * 6)
    for name in options.passes.split(","):
        print(row(options.python, name, options.seconds), flush=True)


if __name__ == "__main__":
    main()
