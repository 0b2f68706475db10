"""When the rows of an account let a run be called clean."""

import pytest

from anyorder.harness.account import NOT_REACHED, Account
from anyorder.harness.findings import Report
from anyorder.harness.reports.diagnostic import format_summary


def suite(judged, unjudged, group=""):
    account = Account()
    for number in range(judged + unjudged):
        name = f"{group}test_{number}"
        account.ask("test", name, "most", group)
        if number < judged:
            account.judge("test", name)
        else:
            account.leave_unjudged("test", name, "it is skipped")
    return account


def test_an_empty_account_is_not_clean():
    assert Report().status == "inconclusive"


def test_a_row_that_nobody_settled_is_unjudged():
    report = Report(account=suite(9, 0))
    report.account.ask("pass", "fuse")
    assert report.status == "inconclusive"
    assert report.to_data()["unjudged"] == [{"what": "fuse", "why": NOT_REACHED}]


@pytest.mark.parametrize(("judged", "unjudged", "status"), [(2, 2, "clean"), (2, 3, "inconclusive")])
def test_most_of_a_group_must_be_judged(judged, unjudged, status):
    assert Report(account=suite(judged, unjudged)).status == status


def test_a_large_group_does_not_make_up_for_a_small_one():
    account = suite(50, 0, "unit/")
    account.add(suite(1, 2, "lit/"))
    assert account.why_inconclusive() == "2 of 3 tests in lit/ got no verdict, such as lit/test_1: it is skipped"


def test_an_optional_row_is_only_listed():
    account = suite(1, 0)
    account.ask("line", "a.py:3", "optional")
    assert account.why_inconclusive() is None
    assert [row.name for row in account.unjudged] == ["a.py:3"]


def test_asking_again_keeps_the_stronger_need():
    account = suite(5, 1)
    account.ask("test", "test_5", "required")
    account.ask("test", "test_5", "optional")
    assert account.why_inconclusive() == "test_5: it is skipped"


def test_the_last_line_says_what_was_compared_and_what_was_not():
    report = Report(variants=40, sites=2)
    for number in range(20):
        report.account.ask("test", f"test_{number}", "most")
        report.account.judge("test", f"test_{number}")
    for number in range(7):
        report.account.leave_unjudged("test", f"test_{number}", "it was skipped")
    assert format_summary(report).splitlines() == [
        "not compared: test_0, test_1, test_2, test_3, test_4, and 2 more: it was skipped",
        "clean (compared 13 of 20 tests; 40 variants, 2 order sites)",
    ]
