"""[tool.anyorder]: what is refused, and how it reaches the commands."""

import codecs
import contextlib
import re
import sys
import tomllib
from pathlib import Path

import pytest
import tomli_w
from gate_repos import BUGGY, CONFIG, project
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anyorder.cli.commands import fuzz
from anyorder.cli.config import _KEYS, load_config
from anyorder.cli.defaults import check_spec
from anyorder.cli.main import cli
from anyorder.harness.errors import UsageError

ROOT = Path(__file__).parents[2]


@pytest.fixture
def configured(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("reproducers/dace", "tests", "lib", "kernels"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "tests/cases.py").touch()

    def load(content):
        (tmp_path / "pyproject.toml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config()

    return load


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('pakages = ["a"]', "pakages: unknown key; the nearest valid one is packages"),
        ("source_roots = []", "source_roots: unknown key; the nearest valid one is source-roots"),
        ("fuzz.pases = []", "fuzz.pases: unknown key; the nearest valid one is passes"),
        ('checks = [{targt = "a:b"}]', "checks[0].targt: unknown key; the nearest valid one is target"),
        ('packages = "a"', "packages: expected a list, found 'a'; write [\"a\"]"),
        ('packages = ["a-b"]', "packages[0]: 'a-b' is not an import name"),
        ('out = "pyproject.toml"', "out: pyproject.toml is a file, not a folder"),
        ("orders = true", "orders: expected a whole number, found True"),
        ("orders = 1", "orders: must be from 2 to 1,000,000"),
        ("timeout = nan", "timeout: expected a number of seconds above 0, found nan"),
        ('strict = "no"', "strict: expected true or false, found 'no'"),
        ("reproducers = 3", "reproducers: expected a path or a list of paths, found 3"),
        (
            'reproducers = "repros"',
            "reproducers: no such file or folder: repros; the nearest that exists is reproducers",
        ),
        (
            'checks = ["test/case.py::f"]',
            "checks[0]: no such file or folder: test/case.py; the nearest that exists is tests/cases.py",
        ),
        ('checks = ["tests/cases.py:f"]', "checks[0]: tests/cases.py:f: a file and its function take two colons"),
        ('accept = [{id = "0123456789ab"}]', "accept[0]: the key reason is missing"),
        ('accept = [{id = "0123456789ab", reason = " "}]', "accept[0].reason: must not be empty"),
        ('accept = [{id = "x", reason = "r"}]', "accept[0].id: 'x' is not a finding's id"),
        (
            'interpreters = {"reproducer/*" = "python"}',
            "interpreters.reproducer/*: matches no file or folder; the nearest",
        ),
        ("campaign = {}", "campaign: give time or programs"),
    ],
)
def test_a_mistake_is_named_with_its_key(configured, line, message):
    with pytest.raises(UsageError) as refusal:
        configured(f"[tool.anyorder]\n{line}\n")
    assert str(refusal.value).startswith(f"pyproject.toml: tool.anyorder.{message}")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("[tool.any-order]", "tool.any-order: unknown table; the nearest valid one is tool.anyorder"),
        ("[tool.anyorder]\nseed = ", "not valid TOML"),
        ("[tool.anyorder] # é".encode("cp1252"), "save the file as UTF-8"),
        ("[tool.anyorder]".encode("utf-16"), "save the file as UTF-8"),
        ("x = " + "[" * 5000, "not valid TOML"),
    ],
    ids=["table", "syntax", "cp1252", "utf-16", "deep"],
)
def test_a_bad_file_is_refused_with_its_cause(configured, content, message):
    with pytest.raises(UsageError, match=message):
        configured(content)


def test_a_file_saved_on_windows_reads_the_same(configured):
    text = '[tool.anyorder]\n\nchecks = ["tests/cases.py::f"]\naccept = [{id = "0123456789ab", reason = """é\nè"""}]\n'
    assert configured(codecs.BOM_UTF8 + text.replace("\n", "\r\n").encode()) == configured(text)


KEYS = st.sampled_from(
    [
        "checks",
        "target",
        "python",
        "out",
        "fuzz",
        "corpus",
        "accept",
        "id",
        "interpreters",
        "reproducers",
        "campaign",
        "time",
    ]
)
LEAVES = st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(["x" * 5000, "/", "a.py::", "**"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS | st.text(), inner), max_leaves=4)


@settings(derandomize=True, max_examples=200, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(KEYS, VALUES)
def test_any_table_is_read_or_refused(configured, key, value):
    with contextlib.suppress(UsageError):
        assert configured(tomli_w.dumps({"tool": {"anyorder": {key: value}}})).file.exists()


def test_the_manuals_example_is_valid_and_has_every_key(configured):
    example = re.search("```toml\n(.*?)```", (ROOT / "docs/reference/configuration.md").read_text(), re.DOTALL)[1]
    Path(".venv/bin").mkdir(parents=True)
    Path(".venv/bin/python").symlink_to(sys.executable)
    config = configured(example)
    specs = [check_spec(check, config, {})[0] for check in config.checks]
    assert [spec.vary for spec in specs] == [("graphs",), ("graphs",), ()]
    assert tomllib.loads(example)["tool"]["anyorder"].keys() == _KEYS.keys()


def test_this_repository_gates_itself():
    config = load_config(ROOT)
    assert config.checks and config.campaign


def test_check_takes_its_targets_and_defaults_from_the_configuration(new_repo):
    repo = new_repo(project(BUGGY, CONFIG.replace('["comp"]', '["comp", "absent"]') + 'out = "saved"\n'))
    ran = repo.run("check", "--package=comp", folder="checks")
    assert (ran.code, ran.report["findings"][0]["reproducer"].startswith("../saved/")) == (1, True)
    assert "never loaded the package comp, absent" in repo.run("check", "os:getcwd").notes
    repo.write({"pyproject.toml": CONFIG + 'python = "env/python"\n'})
    ran = repo.run("replay", "saved")
    assert (ran.code, ran.err) == (
        2,
        "anyorder: pyproject.toml: tool.anyorder.python: no such executable: env/python\n",
    )
    assert repo.run("--isolated", "replay", "saved").code == 1


def test_the_gates_python_option_replaces_the_setting(new_repo):
    repo = new_repo(project(config=CONFIG + 'python = "env/python"\n'))
    assert repo.gate("--python", sys.executable).code == 0
    assert "no such executable: absent" in repo.gate("--python", "absent").err


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], ("mine:Pass", ("A",), True, 3)),
        (["--passes=B", "--jobs=1"], ("mine:Pass", ("B",), True, 1)),
        (["--target=builtin"], ("builtin", (), False, 3)),
        (["--resume"], ("builtin", (), False, 3)),
    ],
)
def test_fuzz_takes_defaults_that_flags_override(configured, monkeypatch, flags, expected):
    configured('[tool.anyorder]\njobs = 3\nfuzz = {target = "mine:Pass", passes = ["A"], compile = false}')
    monkeypatch.setattr(fuzz.command, "callback", lambda **options: options)
    options = cli.main(["fuzz", *flags], standalone_mode=False)
    assert tuple(options[name] for name in ("target", "passes", "no_compile", "jobs")) == expected


@pytest.mark.parametrize(
    ("command", "table", "key"),
    [
        ("check", 'checks = ["checks/cases.py::absent"]', "checks[0]: "),
        ("gate", 'checks = [{ target = "nowhere:run" }]', "checks[0]: "),
        ("check", 'checks = [{ target = "checks/cases.py::lowering", python = "false" }]', "checks[0].python: "),
        ("gate", 'python = "false"\nchecks = ["checks/cases.py::lowering"]', "python: "),
        ("gate", 'pytest.arguments = ["--absent"]', "pytest: "),
        ("fuzz", 'fuzz.target = "absent"', "fuzz.target: absent: expected builtin"),
        ("gate", 'fuzz.passes = ["Absent"]\ncampaign.programs = 1', "fuzz"),
        ("fuzz --target absent", 'fuzz.target = "builtin"', None),
    ],
)
def test_a_value_that_proves_wrong_only_in_use_names_its_key(new_repo, command, table, key):
    repo = new_repo(project(config=f"[tool.anyorder]\n{table}\n"))
    ran = repo.gate() if command == "gate" else repo.run(*command.split())
    assert ran.code == 2
    assert (f"pyproject.toml: tool.anyorder.{key}" in ran.err) if key else ("tool.anyorder" not in ran.err), ran.err
