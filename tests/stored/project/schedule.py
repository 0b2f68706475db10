"""A scheduler with an order bug, to try `anyorder check` on."""

NEEDS = {"link": {"compile", "assemble"}, "compile": set(), "assemble": set()}


def schedule(goal: str) -> list[str]:
    steps: list[str] = []
    for need in NEEDS[goal]:
        steps += schedule(need)
    return [*steps, goal]


def plan() -> list[str]:
    return schedule("link")
