"""Proposing edits for a file in which a comment marks the blamed line, with no engine."""

import os
import subprocess
import sys
import textwrap

from anyorder.harness.findings import Finding, Place
from anyorder.harness.patching.package import Sources
from anyorder.harness.patching.proposals import Proposer
from anyorder.harness.patching.source import apply_changes

ROLES = {"# blamed": "iterated", "# caller": "caller", "# made": "created"}


def output_of(file, content, hash_seed=1):
    """What the file prints with this content."""
    original = file.read_bytes()
    file.write_bytes(content)
    try:
        command = [sys.executable, "-S", "-B", file.name]
        env = {**os.environ, "PYTHONHASHSEED": str(hash_seed)}
        done = subprocess.run(command, cwd=file.parent, env=env, capture_output=True, text=True)
    finally:
        file.write_bytes(original)
    assert done.returncode == 0, done.stderr
    return done.stdout


def marked_finding(file):
    lines = file.read_bytes().decode("latin-1").split("\n")
    places = [
        Place(str(file), "", number, role)
        for mark, role in ROLES.items()
        for number, line in enumerate(lines, 1)
        if mark in line
    ]
    return Finding("id", "divergent", "varies", blame=tuple(places))


def proposed(file):
    """The file's content after each edit, best first."""
    finding = marked_finding(file)
    proposer = Proposer(Sources({}), [finding])
    logs = [file.with_name(f"log{seed}") for seed in (1, 2)]
    for seed, log in enumerate(logs, 1):
        log.write_text("")
        if proposer.needs_runs:
            output_of(file, proposer.observed_files(log)[file], seed)
    proposer.learn(logs)
    return [apply_changes(edit.changes)[file] for edit in proposer.edits_for(finding)]


def written(folder, source, name="main.py"):
    file = folder / name
    file.parent.mkdir(exist_ok=True)
    file.write_text(textwrap.dedent(source).lstrip("\n"))
    return file
