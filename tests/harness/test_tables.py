"""A stored table is read strictly, and an error names the key."""

import random
import tomllib
from pathlib import Path

import pytest
import tomli_w

from anyorder.harness import UsageError
from anyorder.harness.checks.stored import CheckTable
from anyorder.harness.stored.reproducer import Reproducer
from anyorder.harness.stored.tables import BadTable, read_table

SAVED = Path(__file__).parents[2] / "reproducers/fuse-states-first-match.toml"


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"timeout": 1}, "target.target is missing"),
        ({"target": 1}, "target.target must be a string"),
        ({"target": "a", "strict": "no"}, "target.strict must be true or false"),
        ({"target": "a", "memory": True}, "target.memory must be a whole number"),
        ({"target": "a", "packages": "dace"}, "target.packages must be a list"),
        ({"target": "a", "packages": ["dace", 2]}, "target.packages[1] must be a string"),
        ([], "target must be a table"),
    ],
)
def test_a_value_of_another_type_is_refused_by_its_key(table, message):
    with pytest.raises(BadTable) as refusal:
        read_table(table, CheckTable, "target")
    assert str(refusal.value) == message


def test_a_whole_number_is_a_number_and_unknown_keys_are_ignored():
    table = {"target": "a", "timeout": 3, "watch": ["*.c"], "later": 1}
    assert read_table(table, CheckTable) == CheckTable("a", timeout=3.0, watch=("*.c",))


def test_a_damaged_reproducer_opens_or_is_refused_without_a_traceback():
    rng, text, refused = random.Random(0), SAVED.read_text(), 0
    for _ in range(150):
        holder = data = tomllib.loads(text)
        key = rng.choice(list(data))
        while isinstance(inner := holder[key], (dict, list)) and inner and rng.random() < 0.8:
            holder, key = inner, rng.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        holder[key] = rng.choice([-1, 1.5, float("inf"), "", "x", True, [], [[]], ["x"], {}, {"x": 1}])
        Path("damaged.toml").write_text(tomli_w.dumps(data))
        try:
            Reproducer.load(Path("damaged.toml")).to_text()
        except UsageError:
            refused += 1
    assert refused > 50
