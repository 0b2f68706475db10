"""Small projects on disk, and pytest and anyorder run on them as a user would."""

import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

LIBRARY = """
    import functools

    def first(names):
        pool = set(names)
        return next(iter(pool))  # first

    def ordered(names):
        return sorted(set(names))

    def distinct(values):
        return list({str(value) for value in values})  # distinct

    @functools.cache
    def cached(names):
        return tuple(set(names))  # cached
"""


def first_line_of(finding):
    return "{file}:{line}".format(**finding["blame"][0])


@dataclass
class Result:
    status: int
    output: str
    outcomes: dict
    texts: dict

    def having(self, outcome):
        return {name for name, seen in self.outcomes.items() if seen == outcome}


class Project:
    def __init__(self, root, **files):
        self.root = Path(root)
        self.write("pyproject.toml", '[tool.pytest.ini_options]\npythonpath = ["."]\n')
        for name, text in {"shapes": LIBRARY, **files}.items():
            self.write(f"{name}.py", text)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")

    def edit(self, name, old, new):
        text = (self.root / name).read_text(encoding="utf-8")
        assert old in text
        self.write(name, text.replace(old, new))

    def line(self, name, mark):
        lines = (self.root / name).read_text(encoding="utf-8").splitlines()
        return f"{name}:{next(number for number, line in enumerate(lines, 1) if line.endswith(f'# {mark}'))}"

    def run(self, *command, **env):
        # Under tox, pytest would keep every project's cache in one folder outside it.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "TOX_"))}
        return subprocess.run(
            [sys.executable, "-m", *map(str, command)],
            cwd=self.root,
            env={**inherited, "PYTHONHASHSEED": "5", **env},
            capture_output=True,
            text=True,
            timeout=600,
        )

    def pytest(self, *arguments, **env):
        junit = self.root / "junit.xml"
        junit.unlink(missing_ok=True)
        done = self.run("pytest", "-q", f"--junitxml={junit}", *arguments, **env)
        cases = list(ElementTree.parse(junit).iter("testcase")) if junit.exists() else []
        outcomes = {case.get("name"): next((part.tag for part in case), "passed") for case in cases}
        texts = {case.get("name"): "".join(case.itertext()) for case in cases}
        return Result(done.returncode, done.stdout + done.stderr, outcomes, texts)

    def light_pytest(self, *arguments, **env):
        """Without the other plugins, which take most of the time to start."""
        return self.pytest("-p", "anyorder", *arguments, PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", **env)

    def anyorder(self, command, *arguments, **env):
        report = self.root / "report.json"
        report.unlink(missing_ok=True)
        done = self.run("anyorder.cli", command, "--json", report, *arguments, **env)
        return done.returncode, json.loads(report.read_text()) if report.exists() else done.stderr

    def suite(self, *arguments, **env):
        """`anyorder pytest`, without the plugins that take most of the time to start, and with no pinned hash seed."""
        env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "random", **env}
        return self.anyorder("pytest", *arguments, **env)

    def light_replay(self, *arguments, **env):
        return self.replay(*arguments, **{"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONHASHSEED": "random", **env})

    def replay(self, *arguments, **env):
        return self.anyorder("replay", *arguments, **env)

    def reproducers(self, folder="found"):
        return sorted((self.root / folder).glob("*.toml"))
