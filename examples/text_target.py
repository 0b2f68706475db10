"""A target of your own. Fuzz it with `anyorder fuzz --target examples.text_target:TextTarget --programs 30`."""

import re
from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

from anyorder import ir
from anyorder.fuzz.targets import (
    Application,
    Case,
    Description,
    FuzzTarget,
    Result,
    Run,
    Session,
    Step,
    Subject,
    Target,
    failure_of,
)


def make_sequential(text: str) -> str:
    """The transformation under test, and the adapter too, since it takes and returns plain data."""
    return re.sub(r"(?m)(= map .*\])$", r"\1 sequential", text)


class TextTarget(FuzzTarget):
    def new_session(self) -> Session:
        # The adapter's own file is never permuted: name your compiler's packages in `packages`.
        adapter = Target.parse(f"{Path(__file__)}::make_sequential")
        return Session(adapter, python=self.spec.python, packages=[], plain=True)

    def describe(self) -> Description:
        return Description(passes=("make_sequential",))

    def plan(self, subject: Subject, weights: Mapping[str, float], rng: Random) -> list[tuple[Step, ...]]:
        return [(Step(name),) for name in weights]

    def request(self, case: Case, presentation: int, *, trace: bool = False, cover: bool = False) -> Any:
        return ir.to_text(ir.present(ir.parse(case.subject.text), presentation))

    def read(self, case: Case, run: Run) -> Result:
        if failure := failure_of(run):
            return Result(failure=failure)
        output = run.outcome.value
        applied = output.count("sequential") > case.subject.text.count("sequential")
        return Result((Application("make_sequential"),) * applied, program=output, fingerprint=output)
