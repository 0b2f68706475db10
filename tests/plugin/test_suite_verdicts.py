"""When a suite may be called clean, and that one cause hides no other."""

import pytest
from plugin_projects import Project, first_line_of

from anyorder.harness.suites.results import FLAKY, account_of
from anyorder.harness.suites.results import TestVerdict as Verdict


def verdict(**fields):
    return Verdict([], **{"obstacle": "", **fields})


GOOD = verdict(passed=3)


@pytest.mark.parametrize(
    ("others", "is_clean"),
    [
        ([verdict(failed=3)], True),
        ([verdict(skipped=3)] * 2, True),
        ([verdict(skipped=3)] * 2 + [verdict(failed=3)], False),
        ([verdict(passed=2, failed=1, unexplained={"choices": FLAKY})], False),
        ([verdict(passed=2, failed=1, has_cause=True, unexplained={"choices": FLAKY})], False),
        ([verdict(failed=3, node_id="a.py::test")], False),
        ([verdict(skipped=3, node_id="a.py::test")], False),
        ([verdict(skipped=3, node_id="a.py::test"), verdict(passed=3, node_id="a.py::test")], True),
        ([verdict(failed=3, is_marked=True)], False),
        ([verdict(passed=1)] * 3, False),
        ([verdict(passed=1, has_other_orders=False)] * 3, True),
        ([verdict(passed=3, hidden_python="it could not be followed")], False),
        ([Verdict([])] * 3, False),
    ],
)
def test_the_account_of_two_good_tests_and_some_others(others, is_clean):
    account = account_of({f"test {number}": each for number, each in enumerate([GOOD, GOOD, *others])})
    assert (account.why_inconclusive() is None) == is_clean
    assert len(list(account)) == 2 + len(others)


@pytest.mark.slow
def test_a_named_test_with_no_verdict_is_inconclusive_and_an_unnamed_one_is_listed(tmp_path):
    tests = "def test_a(): assert sorted({'a', 'b'})\ndef test_b(): pass\ndef test_broken(): assert False"
    project = Project(tmp_path, test_a=tests, test_b="import pytest\npytest.importorskip('missing')")
    status, report = project.suite("--orders", 2)
    assert (status, [each["what"] for each in report["unjudged"]]) == (0, ["test_a.py::test_broken", "test_b.py"])
    assert project.suite("--orders", 2, "--", *(f"test_a.py::test_{name}" for name in ("a", "b", "broken")))[0] == 3


SEVERAL = """
    def loads():
        return list({"a", "b"})  # loads

    def stores():
        return list({"x", "y"})  # stores

    def twice():
        names = {"p", "q"}
        first = list(names)  # first
        second = list(names)  # second
        return first, second

    def backwards():
        return list({"m", "n"})  # backwards

    def upside_down():
        return list({"u", "v"})  # upside down
"""
SEVERAL_TESTS = """
    import planner

    def test_two_sets():
        assert planner.loads() == ["a", "b"]
        assert planner.stores() == ["x", "y"]

    def test_one_set_at_two_lines():
        first, second = planner.twice()
        assert first[0] == "p"
        assert second[0] == "p"

    def test_fails_in_the_base_order_twice_over():
        assert planner.backwards() == ["n", "m"]
        assert planner.upside_down() == ["v", "u"]
"""


@pytest.fixture(scope="module")
def several(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("several"), planner=SEVERAL, test_planner=SEVERAL_TESTS)
    project.edit("planner.py", "# loads", "# anyorder: accept any will do  # loads")
    return project, project.suite("--package", "planner", "--orders", 2)[1]


@pytest.mark.slow
def test_every_cause_in_a_test_is_found_also_behind_an_accepted_one(several):
    project, report = several
    expected = [project.line("planner.py", mark) for mark in ("stores", "first", "second", "backwards", "upside down")]
    assert sorted(map(first_line_of, report["findings"])) == sorted(expected)
    assert "is accepted" in report["notes"][0] and report["unjudged"] == []


@pytest.mark.slow
def test_replay_of_a_fixed_cause_does_not_blame_the_others_of_its_test(several):
    project, report = several
    files = {first_line_of(finding): finding["reproducer"] for finding in report["findings"]}
    project.edit("planner.py", 'list({"x", "y"})', 'sorted({"x", "y"})')
    project.edit("planner.py", 'list({"m", "n"})', '["n", "m"]')
    status, replayed = project.light_replay(
        *(files[project.line("planner.py", mark)] for mark in ("stores", "backwards"))
    )
    assert status == 0 and not any("another finding" in note for note in replayed["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("reads", ["ab", "ba"], ids=["passes in the base order", "fails in it"])
def test_two_sets_on_one_line_are_two_findings_that_replay_apart(tmp_path, reads):
    library = "def plan():\n    reads, writes = set('ab'), set('xy')\n    return list(reads) + list(writes)"
    tests = f"import planner\ndef test_plan(): assert planner.plan() == list('{reads}xy')"
    project = Project(tmp_path, planner=library, test_a=tests)
    _, report = project.suite("--package", "planner", "--orders", 6)
    files = {finding["operand"]: finding["reproducer"] for finding in report["findings"]}
    assert files.keys() == {"reads", "writes"} and project.light_replay(files["writes"])[0] == 1
    project.edit("planner.py", "list(writes)", "sorted(writes)")
    assert [project.light_replay(files[name])[0] for name in ("reads", "writes")] == [1, 0]


MANY = """
    import os, pytest, planner

    @pytest.fixture(autouse=True)
    def counted():
        with open(os.environ["PIDS"], "a") as pids:
            print(os.getpid(), file=pids)

    @pytest.mark.parametrize("number", range(60))
    def test_plan(number):
        assert planner.plan(number) == ["a", "b"]
        assert number != 58 or planner.stores() == ["x", "y"]
"""
PLANS = """
    def plan(number):
        names = {"a", "b"}
        steps = list(names)  # steps
        if number == 59:
            assert next(iter(names)) == "a"  # same set
        return steps

    def stores():
        return list({"x", "y"})  # stores
"""


@pytest.mark.slow
def test_many_tests_of_one_cause_share_their_runs_and_hide_no_other(tmp_path):
    project, pids = Project(tmp_path / "project", planner=PLANS, test_a=MANY), tmp_path / "pids"
    _, report = project.suite("--package", "planner", "--orders", 3, PIDS=str(pids))
    counts = {first_line_of(each): len(report["dependent_tests"][each["id"]]) for each in report["findings"]}
    expected = {"steps": 60, "stores": 1, "same set": 1}
    assert counts == {project.line("planner.py", mark): count for mark, count in expected.items()}
    assert len(set(pids.read_text().split())) < 120 and report["unjudged"] == []


@pytest.mark.slow
def test_a_cause_on_import_is_blamed_once_for_all_its_tests(tmp_path):
    tests = (
        "import pytest, early\n@pytest.mark.parametrize('n', range(20))\ndef test_it(n): assert early.NAMES[0] == 'a'"
    )
    _, report = Project(tmp_path, early='NAMES = list({"a", "b"})', test_a=tests).suite("--orders", 2)
    assert list(map(first_line_of, report["findings"])) == ["early.py:1"] and report["unjudged"] == []
    assert list(map(len, report["dependent_tests"].values())) == [20]


@pytest.mark.slow
@pytest.mark.parametrize("expected", ["a", "b"], ids=["passes in the base order", "fails in it"])
def test_a_cause_on_import_is_found_behind_one_in_the_test(tmp_path, expected):
    test = f"import early, shapes\ndef test_it(): assert (shapes.first('ab'), early.NAMES[0]) == ({expected!r}, 'a')"
    project = Project(tmp_path, early='NAMES = list({"a", "b"})', test_a=test)
    _, report = project.suite("--orders", 4)
    assert sorted(map(first_line_of, report["findings"])) == ["early.py:1", project.line("shapes.py", "first")]
    assert report["unjudged"] == []


@pytest.mark.slow
def test_replay_fails_for_a_change_that_mends_one_test_and_breaks_another(tmp_path):
    tests = """
        import pytest, shapes

        @pytest.mark.parametrize("steps", [["load", "store"], ["store", "load"]])
        def test_first(steps):
            assert shapes.first(steps) == steps[0]
    """
    project = Project(tmp_path, test_a=tests)
    project.suite("--package", "shapes", "--orders", 2)
    statuses, source = [], (tmp_path / "shapes.py").read_text()
    for change in ("min(pool)", "max(pool)", "{'load': 'load'}[names[0]]", "names[0]"):
        project.write("shapes.py", source.replace("next(iter(pool))", change))
        statuses.append(project.light_replay("found")[0])
    assert statuses == [1, 1, 1, 0]


@pytest.mark.slow
def test_a_cause_that_needs_a_test_of_another_file_names_that_test_alone(tmp_path):
    fills = "import shapes\ndef test_idle(): pass\ndef test_fills(): shapes.chosen = shapes.first('ab')"
    project = Project(tmp_path, test_a=fills, test_b="import shapes\ndef test_reads(): assert shapes.chosen == 'a'")
    _, report = project.suite("--package", "shapes", "--orders", 2)
    assert list(map(first_line_of, report["findings"])) == [project.line("shapes.py", "first")]
    text = project.reproducers()[0].read_text()
    assert "test_a.py::test_fills" in text and "test_idle" not in text
    assert project.light_replay("found")[0] == 1


@pytest.mark.slow
def test_a_test_that_passes_only_under_its_pinned_hash_seed_gets_its_line(tmp_path):
    library = """
        def plan():
            return list(set("abcdefghij"))  # plan

        def name():
            return f"kernel_{hash('kernel')}"  # name
    """
    project = Project(tmp_path, planner=library)
    project.write("golden.py", "import planner\nprint(repr((planner.plan(), planner.name())))")
    plan, name = eval(project.run("golden", PYTHONHASHSEED="42").stdout)
    tests = f"""
        import os, planner
        assert os.environ["PYTHONHASHSEED"] == "42"
        def test_plan(): assert planner.plan() == {plan!r}
        def test_name(): assert planner.name() == {name!r}
    """
    project.write("test_a.py", tests)
    _, report = project.suite("--package", "planner", "--orders", 2, PYTHONHASHSEED="42")
    lines = {first_line_of(finding): finding for finding in report["findings"]}
    assert set(lines) == {project.line("planner.py", mark) for mark in ("plan", "name")}
    assert project.light_replay(lines[project.line("planner.py", "plan")]["reproducer"])[0] == 1
