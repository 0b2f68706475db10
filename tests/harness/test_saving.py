"""What is saved holds nothing private, replaces nothing of the user's, and is not needed for a finding to be shown."""

import json
import subprocess
from pathlib import Path

import pytest
from engine_helpers import check_source, write

from anyorder.harness import UsageError, check, format_report, replay
from anyorder.harness.privacy import hide, restore_in, shell_command
from anyorder.harness.reports.bug_report import BugReport, CodeBlock
from anyorder.harness.stored.saving import save_files

DIVERGES = 'def run():\n    return list({"a", "b"})\n'
LONG = "".join(f"k{number}Z" for number in range(60))


@pytest.mark.parametrize(
    ("name", "value", "text", "hidden"),
    [
        ("API_TOKEN", "s3cr", "Bearer s3cr.", "Bearer ${API_TOKEN}."),
        ("SETTING", "made-up-4711", "--x=made-up-4711", "--x=${SETTING}"),
        ("DATABASE", "postgres://me:hunter@db/main", "postgres: bad hunter", "postgres: bad ${DATABASE#3}"),
        ("KEYS", "aa-11,bb-22", "'bb-22', 'aa-11'", "'${KEYS#2}', '${KEYS#1}'"),
        ("OPTIONS", "-q --db-password=opensesame", "-q: opensesame", "-q: ${OPTIONS#3}"),
        ("DB_PASSWORD", "a\\b'c\"d", repr("a\\b'c\"d"), "'${DB_PASSWORD}'"),
        ("API_TOKEN", LONG, f"x {LONG[:57]}...", "x ${API_TOKEN}..."),
        ("API_TOKEN", LONG, f"...{LONG[9:99]}...", "...${API_TOKEN}..."),
        ("API_TOKEN", LONG, f"'{LONG[:12]}...{LONG[-13:]}'", "'${API_TOKEN}...${API_TOKEN}'"),
        ("CI_PROJECT_NAME", "networkx", "--package networkx", "--package networkx"),
        ("OPTIONS", "--token opensesame -k keys tests", "tests: opensesame", "tests: ${OPTIONS#2}"),
        ("MAX_TOKENS", "4096", "--size 4096", "--size 4096"),
        ("USE_AUTH", "true", "it is true", "it is true"),
        ("STAGE", "campaign", "the campaign ran", "the campaign ran"),
        ("DB_PASSWORD", "word", "word, not password", "${DB_PASSWORD}, not password"),
    ],
)
def test_a_value_from_the_environment_is_hidden_whole_in_part_or_clipped(monkeypatch, name, value, text, hidden):
    monkeypatch.setenv(name, value)
    assert hide(text) == hide(hidden) == hidden


@pytest.mark.parametrize("spell", [str.encode, json.dumps, lambda text: json.dumps(text, ensure_ascii=False)])
def test_a_value_is_hidden_as_bytes_and_as_json_too(monkeypatch, spell):
    monkeypatch.setenv("DB_PASSWORD", secret := 'madeup"pä\\ss')
    for shown in (str(spell(secret)), repr(spell(secret))):
        assert hide(shown).strip("b'\"") == "${DB_PASSWORD}"


def test_hidden_values_come_back_from_the_environment(monkeypatch):
    monkeypatch.setenv("API_TOKEN", "it's $a secret")
    monkeypatch.setenv("DATABASE", "postgres://me:hunter@db/main")
    words = ["--token=it's $a secret", "${HOME}", ""]
    command = shell_command(["printf", "%s\\n", *words])
    assert "secret" not in command
    assert subprocess.check_output(["sh", "-c", command], text=True).splitlines() == words
    assert restore_in([hide("hunter"), "${HOME}"], ["DATABASE"]) == ["hunter", "${HOME}"]


def test_a_token_is_in_no_saved_file_and_replay_takes_its_own(monkeypatch):
    monkeypatch.setenv("SERVICE", "made-up-4711")
    source = """
        import os, sys
        def run():
            assert sys.argv[1] == "--token=" + os.environ["SERVICE"]
            first, _ = {os.environ["SERVICE"], "public"}
            if first != "public":
                raise ValueError(first)
    """
    report = check_source(source, arguments=["--token=made-up-4711"], out="found")
    report.write_json(Path("found/report.json"))
    texts = [format_report(report), *(file.read_text() for file in Path("found").iterdir())]
    assert not any("made-up" in text for text in texts)
    (finding,) = json.loads(Path("found/report.json").read_text())["findings"]
    assert "ValueError: ${SERVICE}" in finding["summary"]
    monkeypatch.setenv("SERVICE", "another-0815")
    assert replay(finding["reproducer"]).exit_code == 1
    monkeypatch.delenv("SERVICE")
    unset = replay(finding["reproducer"])
    assert unset.exit_code == 3
    assert "set SERVICE" in unset.inconclusive


@pytest.mark.parametrize("suffix", [".toml", ".md"])
def test_a_rerun_keeps_an_edited_file(suffix):
    (first,) = check_source(DIVERGES, out="found").findings
    edited = Path(first.reproducer).with_suffix(suffix)
    edited.write_text(text := edited.read_text() + "# Mine.\n")
    (second,) = check_source("\n" + DIVERGES, out="found").findings
    assert edited.read_text() == text
    assert second.reproducer == first.reproducer.replace(".toml", "-2.toml")
    assert Path(second.reproducer).name in Path(second.reproducer).with_suffix(".md").read_text()


def test_unedited_files_are_replaced_and_an_edited_script_keeps_its_input():
    def save(**extras):
        return save_files(
            Path("out/a.toml"),
            lambda path: {path: str(extras), **{path.with_suffix("") / name: text for name, text in extras.items()}},
        )

    save(script="1", model="1", picture="1")
    Path("out/a/notes").write_text("mine")
    assert save(script="2", model="2") == Path("out/a.toml")
    assert {file.name: file.read_text() for file in Path("out/a").iterdir()} == {
        "script": "2",
        "model": "2",
        "notes": "mine",
    }
    Path("out/a/script").write_text("edited")
    assert save(script="3", model="3") == save(script="4", model="4") == Path("out/a-2.toml")
    assert [Path("out/a", name).read_text() for name in ("script", "model")] == ["edited", "2"]


def test_a_finding_that_cannot_be_saved_is_still_reported():
    Path("file").touch()
    report = check_source(DIVERGES, out="file/found")
    assert (report.exit_code, report.findings[0].reproducer) == (1, None)
    assert "could not be saved in file/found: Not a directory" in format_report(report)


@pytest.mark.parametrize(
    ("encoding", "header"),
    [("latin-1", "# coding: latin-1\r\n"), ("koi8-r", "#\n# coding: koi8-r\n"), ("utf-8-sig", "")],
)
def test_the_copy_of_a_target_keeps_its_letters(encoding, header):
    letters = "яю" if encoding == "koi8-r" else "éè"
    target = write("")
    target.write_bytes(f"{header}def run():\n    return list(set({letters!r}))\n".encode(encoding))
    (finding,) = check("target.py::run", orders=4, out="found").findings
    target.unlink()
    assert replay(finding.reproducer).exit_code == 1
    if header:  # As earlier releases saved it.
        saved = Path(finding.reproducer)
        saved.write_text(saved.read_text().replace(letters, "\ufffd\ufffd"))
        with pytest.raises(UsageError, match="the copy in the reproducer is not valid"):
            replay(saved)


def test_a_bug_report_keeps_the_users_text_as_text():
    report = BugReport("_f_ in my_pass <b>", steps=[CodeBlock("```")], expected=["*none*"], actual=["@all"])
    assert report.to_markdown().split("\n\n") == [
        r"# \_f\_ in my_pass \<b\>",
        "## Steps to reproduce",
        "````text\n```\n````",
        "## Expected",
        r"\*none\*",
        "## Actual",
        "\\@all\n",
    ]
