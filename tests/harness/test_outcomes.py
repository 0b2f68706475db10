"""Outcomes are compared by meaning, and the first difference is shown."""

from pathlib import Path

import pytest
from engine_helpers import anyorder, blamed, check_source, marked, write

from anyorder.harness import format_report

PRELUDE = """
import collections, dataclasses
import networkx as nx
import numpy as np

@dataclasses.dataclass
class Plan:
    steps: object
    scratch: object = dataclasses.field(default=None, compare=False)

class Unordered:
    def __init__(self, items):
        self.items = items

    def __eq__(self, other):
        return sorted(self.items) == sorted(other.items)

class Box:
    def __init__(self, content):
        self.content, self.me = content, self

BOXES = {name: Box(name) for name in "abc"}

def run():
    order = list({"a", "b", "c"})
"""


def test_results_that_mean_the_same_are_clean():
    report = check_source(
        PRELUDE
        + """    return [
        set(order), dict.fromkeys(order, float("nan")), np.array([np.nan, 1.0]), Plan(set(order), scratch=order),
        nx.Graph(zip(order, order[1:] + order[:1])), Unordered(order), Box(set(order)), run, object(),
        {BOXES[name]: BOXES["a"] for name in order}, nx.Graph((BOXES[name], BOXES["a"]) for name in order),
        1 if order[0] == "a" else 1.0, np.full(200_000, np.nan), np.float32(2), {Box(name) for name in order},
    ]""",
        orders=6,
        packages=["collections"],
    )
    assert report.status == "clean"
    assert report.variants >= 6


@pytest.mark.parametrize(
    ("result", "where"),
    [
        ("{'k': [0, order[0]]}", "result['k'][1]"),
        ("np.array([[0, 0], [0, ord(order[0])]])", "result[1, 1]"),
        ("Plan(order[0])", "result.steps"),
        ("nx.DiGraph([order[:2]])", "result."),
        ("Unordered(order[:1])", "result.items[0]"),
        ("Box(order[0])", "result.content"),
        ("collections.OrderedDict.fromkeys(order)", "result["),
        ("'same\\n' + order[0]", "result, line 2"),
        ("(name for name in order[:1])", "result[0]"),
        ("{'lazy': iter(order)}", "result['lazy']["),
        ("np.full(200_000, ord(order[0]))", "result.data"),
        ("int(order[0])", "the message of ValueError"),
    ],
)
def test_first_difference(result, where):
    prelude = "\n".join(
        line
        for line in PRELUDE.splitlines()
        if not (line.endswith("as nx") and "nx." not in result) and not (line.endswith("as np") and "np." not in result)
    )
    (finding,) = check_source(f"{prelude}\n    return {result}\n", orders=6, packages=["collections"]).findings
    assert finding.difference.startswith(where)


def test_a_script_s_output_and_status():
    source = (
        "import sys\nprint('start')\nprint(*{'a', 'b'})  # blame\nsys.exit({'', 'bad'}.pop() and 3 or 0)  # blame\n"
    )
    report = check_source(source, "target.py")
    assert blamed(report) == marked()
    assert {finding.kind for finding in report.findings} == {"crash", "divergent"}
    assert any(finding.difference.startswith("standard output, line 2") for finding in report.findings)


@pytest.mark.parametrize("place", ["'out/names.txt'", "pathlib.Path(__file__).parent / 'out' / 'names.txt'"])
def test_watched_files_are_compared_and_the_user_s_folder_is_untouched(place):
    write("stale", "out/names.txt")
    write("a b", "input é.txt")
    source = f"""
        import pathlib
        names = set(open("./input é.txt").read().split())
        stream = open({place}, "w")
        stream.write(" ".join(names))  # blame
    """
    report = check_source(source, "target.py", watch=["out/*.txt"])
    assert blamed(report) == marked()
    assert report.findings[0].difference.startswith("file out/names.txt")
    assert Path("out/names.txt").read_text() == "stale"


def test_a_file_written_by_its_absolute_path_is_compared_not_its_stale_copy():
    write("stale", "out.txt")
    write("import pathlib\nOUT = pathlib.Path(__file__).with_name('out.txt')\n", "helper.py")
    report = check_source(
        "import helper\nhelper.OUT.write_text(' '.join({'a', 'b'}))\n", "target.py", watch=["out.txt"]
    )
    assert blamed(report) == {2}


def test_a_generated_module_can_be_imported():
    source = "import pathlib\npathlib.Path('made.py').write_text('X = 1')\nimport made\nprint(made.X, *{'a', 'b'})\n"
    assert blamed(check_source(source, "target.py")) == {4}


def test_a_build_cache_hides_nothing():
    write("a b", ".buildcache/order")
    write("1", "../above.txt")
    report = check_source("""
        import os, pathlib, tempfile

        def run():
            assert open("../above.txt").read() == "1"
            results = []
            for folder in (".buildcache", tempfile.gettempdir(), os.environ["XDG_CACHE_HOME"]):
                cache = pathlib.Path(folder, "order")
                assert not cache.exists()
                cache.parent.mkdir(exist_ok=True)
                cache.write_text(" ".join({"a", "b"}))  # blame
                results.append(cache.read_text())
            return results
    """)
    assert blamed(report) == marked()
    assert report.findings[0].kind == "divergent"


@pytest.mark.parametrize(
    ("source", "options", "reason"),
    [
        ("def run():\n    sorted({'a', 'b'})\n    raise KeyError(1)\n", {}, "fails the same way"),
        ("import not_installed\n\ndef run():\n    pass\n", {}, "not_installed"),
        ("def run():\n    return 1\n", {"packages": ["networkx"]}, "never loaded the package networkx"),
        ("def run():\n    return 1\n", {"watch": ["*.c"]}, "wrote no file"),
    ],
)
def test_inconclusive(source, options, reason):
    report = check_source(source, **options)
    assert report.exit_code == 3
    assert reason in report.inconclusive


def test_a_target_that_takes_no_order_is_clean():
    report = check_source("def run():\n    return 1\n")
    assert (report.exit_code, report.sites, report.variants) == (0, 0, 1)


@pytest.mark.parametrize("holder", ["io.StringIO(text)", "io.BytesIO(text.encode())", "hashlib.sha256(text.encode())"])
def test_a_buffer_or_a_digest_goes_by_its_contents(holder):
    report = check_source(f"import hashlib, io\ndef run():\n    text = ''.join(set('ab'))\n    return [{holder}]")
    assert [finding.kind for finding in report.findings] == ["divergent"]


def test_a_result_that_shows_nothing_gets_a_note():
    report = check_source("import zlib\ndef run():\n    return {'a': [zlib.compressobj()], 'b': ['text', 'x', 'y']}")
    assert [note for note in report.notes if "only their types were compared: Compress" in note]


def test_a_function_that_returns_none_is_judged_by_what_it_prints():
    source = """
        import time

        print("imported")

        def run():
            print("took", time.perf_counter())
            print(*{walk}({{"a", "b"}}))  # blame
    """
    report = check_source(source.format(walk="list"))
    assert (blamed(report), len(report.findings)) == (marked(), 1)
    assert check_source(source.format(walk="sorted")).status == "clean"


def test_returned_functions_code_classes_and_patterns_are_compared_in_full():
    source = """
        import collections, functools, re, types

        def text():
            return set("ab")

        def made(source, **scope):
            exec(source, scope)
            return scope["f"]

        def run():
            held = "".join(text())  # blame
            return [
                lambda: held,
                made("def f(a, b): return " + " - ".join(text())),  # blame
                made("def f(): return ORDER", ORDER=list(text())),  # blame
                compile("+".join(text()), "generated", "eval"),  # blame
                re.compile("x" * 300 + "|".join(text())),  # blame
                functools.partial(print, *text()),  # blame
                collections.namedtuple("Row", text()),  # blame
                "".join(text()).upper,  # blame
            ]
    """
    assert blamed(check_source(source, orders=2)) == marked()
    assert check_source(source.replace('set("ab")', 'sorted(set("ab"))'), orders=2).status == "clean"


def test_what_differs_and_is_not_compared_is_named(tmp_path):
    source = f"""
        import dataclasses, pathlib

        @dataclasses.dataclass
        class Plan:
            scratch: object = dataclasses.field(compare=False)
            steps: int = 0

        def run():
            order = list({{"a", "b"}})
            print(order)
            pathlib.Path("kernel.c").write_text(str(order))
            pathlib.Path("steady.c").write_text("same")
            pathlib.Path({str(tmp_path / "far.c")!r}).write_text(str(order))
            return Plan(order), dict.fromkeys(order)
    """
    report = check_source(source)
    (note,) = report.notes
    assert report.status == "clean"
    assert all(name in note for name in ("standard output", "--watch kernel.c", "far.c", "Plan.scratch", "dict's keys"))
    assert "steady.c" not in note


@pytest.mark.parametrize(("content", "status"), [("list({'a', 'b'})", 3), ("list({'a', 'b'}), time.time()", 0)])
@pytest.mark.parametrize("shape", ["def run():\n    {}\n", "{}\nprint('done')\n"], ids=["function", "script"])
def test_a_target_that_only_writes_a_file_by_the_order_is_not_clean(shape, content, status):
    write("import time\n" + shape.format(f"print({content}, file=open('ops.h', 'w'), flush=True)"))
    done = anyorder("check", "target.py::run" if "def" in shape else "target.py", "--orders", "2")
    assert (done.returncode, "add --watch ops.h" in done.stdout) == (status, status == 3)


@pytest.mark.parametrize(
    ("body", "compared"),
    [
        ("return sorted({1, 2})", "compared the result"),
        ("print('a')", "compared standard output"),
        ("assert True", "compared only whether the target fails"),
    ],
)
def test_the_last_line_says_what_was_compared(body, compared):
    last = format_report(check_source(f"def run():\n    {body}\n")).splitlines()[-1]
    assert last.startswith(f"clean ({compared}; ")


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("return threading.Lock()", "nothing could be read from the result"),
        ("return [threading.Lock(), threading.Lock()]", "nothing could be read from the result"),
        ("print(time.time())", "all of the target's output changes even between runs"),
    ],
)
def test_a_check_that_could_not_have_failed_is_unjudged(body, reason):
    data = check_source(f"import threading, time\ndef run():\n    {body}\n", arguments=["a b"]).to_data()
    (row,) = data["unjudged"]
    assert (data["status"], row["what"]) == ("inconclusive", "target.py::run -- 'a b'")
    assert reason in row["why"]


def test_a_configured_check_with_no_verdict_is_not_covered_by_another_of_the_same_target():
    write("def run():\n    return 1\n")
    checks = '[{ target = "target.py::run", watch = ["*.c"] }, { target = "target.py::run" }]'
    write(f"[tool.anyorder]\nchecks = {checks}\n", "pyproject.toml")
    done = anyorder("check")
    assert done.returncode == 3
    assert "(check 1): the target wrote no file that matches --watch *.c (compared 1 of 2 checks;" in done.stdout
