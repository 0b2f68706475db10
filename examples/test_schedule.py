"""A test that passes in some runs only, to try `anyorder pytest` on."""

from examples.schedule import plan


def test_it_compiles_before_it_assembles() -> None:
    assert plan() == ["compile", "assemble", "link"]
