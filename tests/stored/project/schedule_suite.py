from schedule import plan


def test_it_compiles_before_it_assembles():
    assert plan() == ["compile", "assemble", "link"]
