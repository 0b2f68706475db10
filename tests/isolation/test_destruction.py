"""A seeded part of benchmarks/isolation_safety.py: every command, in every way, with and without privileges."""

import pytest
from destruction import play, play_apart

from anyorder.harness.isolation import extent
from anyorder.harness.isolation.opening import WAYS

EXAMPLES = {
    True: [(0, "check"), (2, "pytest"), (4, "gate"), (6, "check")],
    False: [(1, "replay"), (3, "plugin"), (5, "fuzz"), (7, "check")],
}


@pytest.mark.slow
@pytest.mark.parametrize("is_privileged", EXAMPLES, ids=["as_started", "unprivileged"])
@pytest.mark.parametrize("way", WAYS)
def test_the_real_tree_stays_the_same(way, is_privileged):
    examples = EXAMPLES[is_privileged]
    assert list(play_apart(examples, way, is_privileged)) == [[seed, command, []] for seed, command in examples]


def test_the_property_fails_without_a_view(tmp_path, monkeypatch):
    monkeypatch.setattr(extent, "_project_of", lambda start: [])
    (tmp_path / "example").mkdir()
    assert any(fault.startswith("changed: ") for fault in play(6, "check", tmp_path / "example"))
