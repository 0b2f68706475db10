"""A token from the environment is in no file that any command saves, and their reproducers still replay."""

import subprocess
from pathlib import Path

import pytest
from engine_helpers import anyorder, write

TOKEN = "made-up-4711"

SUITE = """
    import os, pytest
    TOKEN = os.environ["SERVICE"]

    @pytest.mark.parametrize("token", [TOKEN])
    def test_first(token):
        assert list({token, "zebra"}) == [token, "zebra"]

    def test_plain():
        assert sorted({"a", "b"}) == ["a", "b"]

    @pytest.mark.parametrize("token", [TOKEN])
    def test_skipped(token):
        pytest.skip(f"cannot log in with {token}")
"""

DIALECT = """
    import os
    TOKEN = os.environ["SERVICE"]

    def refuse(words):
        raise PermissionError(f"cannot log in with {TOKEN}")

    class Words:
        def passes(self): return {"refuse": refuse, "sign": lambda words: [*words, TOKEN]}
        def parse(self, text): return text.split()
        def print(self, words): return " ".join(words)
        def present(self, words, arrange): return arrange("words", words)
        def generate(self, rng): return rng.sample("abcdef", 3)
        def run(self, words, rng):
            if "a" in words:
                raise OSError(f"no licence for {TOKEN}")
            return sorted(words)
"""


@pytest.fixture(autouse=True)
def with_token(monkeypatch):
    monkeypatch.setenv("SERVICE", TOKEN)
    write("[tool.pytest.ini_options]\n", "pyproject.toml")


def assert_found_and_private(done):
    assert done.returncode == 1, done.stdout + done.stderr
    files = [file for file in Path("../out").rglob("*") if file.is_file()]
    assert [file.name for file in files if TOKEN.encode() in file.read_bytes() + bytes(file)] == []
    assert any(b"${SERVICE}" in file.read_bytes() for file in files)
    assert anyorder("replay", next(file for file in files if file.suffix == ".toml")).returncode == 1


@pytest.mark.slow
def test_a_suite():
    write(SUITE, "test_suite.py")
    assert_found_and_private(anyorder("pytest", "--orders", 4, "--out", "../out", "--json", "../out/report.json"))


@pytest.mark.slow
def test_a_campaign():
    write(DIALECT, "words.py")
    options = ["--target", "words.py:Words", "--programs", 6, "--seed", 1, "--jobs", 1]
    assert_found_and_private(anyorder("fuzz", *options, "--out", "../out", "--json", "../out/report.json"))
    assert anyorder("fuzz", *options, "--out", "../out", "--resume").returncode == 1


@pytest.mark.slow
def test_the_gate_in_every_format():
    write("[tool.pytest.ini_options]\n[tool.anyorder.pytest]\norders = 4\n", "pyproject.toml")
    git = ["git", "-c", "user.name=t", "-c", "user.email=t@example.org"]
    for words in (["init", "-qb", "main"], ["add", "-A"], ["commit", "-qm", "base"]):
        subprocess.run([*git, *words], check=True)
    write(SUITE, "test_suite.py")
    formats = [
        word
        for name in ("json", "junit", "sarif", "markdown", "code-quality")
        for word in (f"--{name}", f"../out/{name}")
    ]
    assert_found_and_private(anyorder("gate", "--base", "HEAD", "--out", "../out", *formats))
