"""What one bug of the base may excuse, and what it may not."""

import pytest
from gate_histories import play
from gate_repos import BUGGY, CLEAN, CONFIG, project

from anyorder.harness.compare.sameness import is_same_cause
from anyorder.harness.findings import Finding, Place

LOWERING = "comp/lowering.py"
STAMPED = "import time\ndef lower(names):\n    return f'// at {time.time_ns()}', %s(set(names))\n"


def outcomes(ran):
    return [(each["state"], each["kind"], each["order"]) for each in ran.report["findings"]]


@pytest.mark.parametrize("seed", [0, 1, 2, 41])  # In the last, two lines that read alike trade places.
def test_the_verdict_on_a_random_history_is_the_truth(seed, tmp_path):
    steps, truth, found = play(seed, tmp_path)
    assert found == truth, steps


def test_an_accepted_finding_that_grows_worse_is_new_until_it_gets_a_new_reason(new_repo):
    source = "def lower(names):\n    order = list(set(names))  # anyorder: accept %s\n    return %s\n"
    repo = new_repo(project(source % ("any order will do", "order")))
    repo.write({LOWERING: source.replace("order ", "listed ", 1) % ("any order will do", "{'a': 1}[listed[0]]")})
    ran = repo.gate()
    assert (ran.code, outcomes(ran)) == (1, [("new", "crash", "varies")])
    assert "update its reason" in ran.out
    repo.write({LOWERING: source % ("a crash will do too", "{'a': 1}[order[0]]")})
    assert repo.gate().states == ["known"]


def test_a_failure_in_some_orders_does_not_excuse_one_in_all(new_repo):
    source = "def lower(names):\n    first = list(set(names))[0]\n    return %s[first]\n"
    repo = new_repo(project(source % "{'a': 1}"))
    repo.write({LOWERING: source % "{}"})
    assert outcomes(repo.gate()) == [("new", "crash", "any")]


def test_a_timestamp_on_both_sides_excuses_no_order_bug(new_repo):
    repo = new_repo(project(STAMPED % "sorted"))
    repo.write({LOWERING: STAMPED % "list"})
    assert outcomes(repo.gate())[0] == ("new", "divergent", "varies")


@pytest.mark.parametrize("parity", [0, 1], ids=["the first call passes", "the first call crashes"])
def test_a_timestamp_on_both_sides_excuses_no_crash_in_some_runs(new_repo, tmp_path, parity):
    # Calls are counted outside the project. A coin's toss could fall the same way in all of so few runs.
    crashes_in_every_other_call = f"""
        import time
        def lower(names):
            with open({str(tmp_path / "calls")!r}, "ab", buffering=0) as calls:
                calls.write(b".")
                if calls.tell() % 2 == {parity}:
                    raise RuntimeError("not this time")
            return f'// at {{time.time_ns()}}', sorted(set(names))
    """
    repo = new_repo(project(STAMPED % "sorted"))
    repo.write({LOWERING: crashes_in_every_other_call})
    ran = repo.gate()
    assert (ran.code, outcomes(ran)[0]) == (1, ("new", "crash", "uncontrolled"))


def test_a_bug_whose_outcome_is_no_longer_compared_is_not_fixed(new_repo):
    repo = new_repo(project(BUGGY))
    repo.write({LOWERING: BUGGY.replace("return ", "")})
    ran = repo.gate()
    assert (ran.code, ran.states) == (0, ["known"])
    assert "cannot tell whether this is fixed" in ran.out
    repo.write({LOWERING: CLEAN})
    assert repo.gate().states == ["fixed"]


def sighted(top, source, elements):
    """The line marked `# blamed`, then those marked `# caller` and `# created`, in a function `f`."""
    top.mkdir()
    (top / "m.py").write_text(source)
    lines = list(enumerate(source.split("\n"), 1))
    roles = {"blamed": "iterated", "caller": "caller", "created": "created"}
    marked = ((at, role, text) for mark, role in roles.items() for at, text in lines if text.endswith(f"# {mark}"))
    blame = tuple(Place(str(top / "m.py"), "f", at, role, text.strip()) for at, role, text in marked)
    name = str([place.source for place in blame if place.role != "created"])
    return Finding(name, "divergent", "varies", blame=blame, elements=tuple(elements.split(", ")))


@pytest.mark.parametrize(
    ("base", "head", "elements", "is_same"),
    [
        ("x = list(reads)  # blamed|y = sorted(writes)", "x = sorted(reads)|y = list(writes)  # blamed", "a", False),
        ("for n in s:  # blamed| load(n)|for n in sorted(s):| store(n)",
         "for n in sorted(s):| load(n)|for n in s:  # blamed| store(n)", "a", False),
        ("emit(list(a), sorted(b), 1, 2)  # blamed", "emit(sorted(a), list(b), 1, 2)  # blamed", "x", False),
        ("a = set(p)  # created|b = list(q)|walk(a, b)  # blamed",
         "a = list(p)|b = set(q)  # created|walk(a, b)  # blamed", "x", False),
        ("g = lambda s: list(s)  # blamed|g(reads)  # caller|g(sorted(writes))",
         "g = lambda s: list(s)  # blamed|g(sorted(reads))|g(writes)  # caller", "x", False),
        ("for n in reads:  # blamed| load(n)", "for n in writes:  # blamed| store(n)", "x", False),
        ("for n in reads:  # blamed| load(n)", "for each in reads:  # blamed| load(each)", "a", True),
        ("x = list(a)  # blamed|y = sorted(b)", "y = sorted(b)|x = tuple(a)  # blamed", "x", True),
    ],
    ids=["two lines", "lines that read alike", "one line", "two sets", "two callers", "replaced", "reworded", "moved"],
)  # fmt: skip
def test_mending_one_bug_excuses_no_other_in_its_function(tmp_path, base, head, elements, is_same):
    tops = tmp_path / "head", tmp_path / "base"
    now, before = ("def f():\n    " + text.replace("|", "\n    ") for text in (head, base))
    assert is_same_cause(sighted(tops[0], now, elements), sighted(tops[1], before, "a"), False, tops) == is_same


def test_mending_one_counter_that_outlives_a_call_excuses_no_other(new_repo):
    source = "labels, temps = [], []\ndef lower(names):\n    %s.append(1)\n    return len(labels), len(temps)\n"
    repo = new_repo(project(source % "labels", CONFIG + 'vary = ["history"]\n'))
    repo.write({LOWERING: source % "temps"})
    assert repo.gate().states == ["new", "fixed"]


TWO_SETS = """
def lower(names):
    reads, writes = {"a", "b"}, {"x", "y"}
    return %s(reads) + %s(writes)%s
"""


def operands(ran):
    return [(each["state"], each["operand"]) for each in ran.report["findings"]]


@pytest.mark.parametrize("comment", ["", "  # anyorder: accept any order will do"], ids=["known", "accepted"])
@pytest.mark.parametrize(
    ("base", "new", "old"), [(("list", "sorted"), "writes", "reads"), (("sorted", "list"), "reads", "writes")]
)
def test_an_old_set_on_a_line_excuses_no_second_one(new_repo, base, new, old, comment):
    repo = new_repo(project(TWO_SETS % (*base, comment), CONFIG.replace("orders = 2", "orders = 4")))
    repo.write({LOWERING: TWO_SETS % ("list", "list", comment)})
    assert operands(repo.gate()) == [("new", new), ("known", old)]


def test_a_new_set_that_takes_an_accepted_id_is_not_accepted(new_repo):
    repo = new_repo(project(TWO_SETS % ("list", "list", ""), CONFIG.replace("orders = 2", "orders = 4")))
    [accepted] = (each["id"] for each in repo.gate().report["findings"] if each["operand"] == "reads")
    config = f'{CONFIG}accept = [{{ id = "{accepted}", reason = "later" }}]\n'
    source = TWO_SETS.replace("    return", "    reads = %s(reads)\n    return")
    repo.commit({"pyproject.toml": config, LOWERING: source % ("sorted", "list", "list", "")})
    repo.make_base()
    assert repo.gate().report["findings"][0]["accepted"] == "later", "the id has passed to `writes`"
    repo.write({LOWERING: source % ("set", "list", "list", "")})
    assert operands(repo.gate())[0] == ("new", "reads")


def test_an_unsteady_line_excuses_no_other_one(new_repo, monkeypatch):
    monkeypatch.setattr("anyorder.harness.checks.matching._MOST_REPEATS", 8)
    source = """
        from os import getpid, getuid
        FIRST, SECOND = %s
        def lower(names):
            first = FIRST()
            second = SECOND()
            return first, second
    """
    repo = new_repo(project(source % "getpid, getuid"))
    repo.write({LOWERING: source % "getuid, getpid"})
    assert repo.gate().states[0] == "new"


SUITE = '[tool.anyorder]\npackages = ["comp"]\npytest = { orders = 8 }\n'
TWO_LINES = """
def lower(names):
    loads = %s(set(names))
    stores = %s(set(names))
    return loads, stores
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "line"),
    [(TWO_LINES, 3), ("def lower(names):\n    a, b = set(names), set(names)\n    return %s(a), %s(b)\n", 3)],
    ids=["two lines", "one line"],
)
def test_a_tests_old_cause_excuses_no_new_one_that_fails_it_in_the_same_way(new_repo, source, line):
    test = "from comp import lower\ndef test_lower():\n    assert lower('ab') == (['a', 'b'], ['a', 'b']), 'unsorted'\n"
    repo = new_repo({**project(source % ("list", "sorted"), SUITE), "test_it.py": test})
    repo.write({LOWERING: source % ("list", "list")})
    ran = repo.gate()
    assert (ran.states, ran.blamed[0]) == (["new", "known"], ("new", LOWERING, line)), ran.out


@pytest.mark.slow
def test_a_new_test_that_the_base_always_fails_excuses_nothing(new_repo):
    source = "def lower(names):\n    return list(%s)\n"
    repo = new_repo({**project(source % "names", SUITE), "test_it.py": "def test_nothing(): pass\n"})
    test = "from comp import lower\ndef test_lower():\n    assert lower('aba') == ['a', 'b']\n"
    repo.write({LOWERING: source % "set(names)", "test_it.py": test})
    assert repo.gate().blamed == [("new", LOWERING, 2)]


SUMS = """
def drop(numbers):
    return %s

class Sums:
    def passes(self): return {"drop": drop}
    def parse(self, text): return [int(word) for word in text.split()]
    def print(self, numbers): return "".join(f"{each}\\n" for each in numbers)
    def present(self, numbers, arrange): return arrange("items", numbers)
    def generate(self, rng): return rng.sample(range(1, 99), 4)
    def run(self, numbers, rng): return sum(numbers)
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("base", "head", "code", "states"),
    [
        ("[n for n in numbers if n % 3]", "[n for n in numbers if n % 3 and n % 5]", 1, ["new"]),
        ("[n for n in numbers if n % 3]", "[each for each in numbers if each % 3 != 0]", 0, ["known"]),
        ("numbers[1:]", "numbers[2:]", 3, ["known"]),
    ],
    ids=["breaks more programs", "is reworded", "was wrong on all"],
)
def test_an_old_wrong_result_of_a_pass_hides_no_new_one(new_repo, base, head, code, states):
    config = '[tool.anyorder]\nfuzz = { target = "sums.py:Sums" }\ncampaign = { programs = 20 }\n'
    repo = new_repo({"pyproject.toml": config, "sums.py": SUMS % base})
    repo.write({"sums.py": SUMS % head})
    ran = repo.gate()
    assert (ran.code, ran.states) == (code, states), ran.out + ran.err
