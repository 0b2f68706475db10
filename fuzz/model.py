"""The plain values that a campaign and its target exchange."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from anyorder.harness.blame.swaps import Presentation
from anyorder.harness.engine.order import Order
from anyorder.harness.findings import Finding, Kind, Place
from anyorder.harness.privacy import hide

IR = "ir"
"""The `Subject.format` of a program in anyorder's own text format."""
SETUP = "setup"
"""The match of a step that only brings a program into shape. It runs in the base order and is never charged."""
LESSON = "lesson "
"""Starts an item of `RunResult.coverage` that goes on with "TOPIC: ANYTHING", and is to steer the generator."""


class Unusable(Exception):
    """A subject cannot be loaded or run even untransformed. The message says why; no pass is charged."""

    def __init__(self, reason: str, missing_module: str | None = None) -> None:
        super().__init__(reason)
        self.missing_module = missing_module


@dataclass(frozen=True)
class TargetSpec:
    """All that is needed to build a target again, in a worker or from a reproducer."""

    name: str = "builtin"
    passes: tuple[str, ...] = ()
    """What `--passes` named. Empty means the target's own choice."""
    plants: tuple[str, ...] = ()
    python: str | None = None
    """Belongs to one machine, so it is never stored."""
    compile: bool = True
    """False under `--no-compile`: nothing may call a compiler."""
    path: tuple[str, ...] = ()
    """Folders from which to import a user's module, before the current one."""
    options: tuple[tuple[str, str], ...] = ()
    """What `--option` gave: each "PASS.NAME" with the text of a Python literal."""
    recorded: tuple[str, ...] = ()
    """The user's own passes that the corpus records. They are tried too, unless `passes` names any."""


@dataclass(frozen=True)
class Subject:
    """A program under test, self-contained. Both mappings hold TOML-safe data: no None."""

    text: str
    format: str = IR
    options: Mapping[str, Any] = field(default_factory=dict)
    """The target's own, such as the function to take from a Python source. Those under "passes" are tried first."""
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """Any of "seed", and "symbols" and "arrays" as `Inputs.to_data` gives them. `inputs_for` makes up the rest."""
    origin: str = ""
    """The corpus file that it came from, for messages. Empty for a generated program."""

    @property
    def seed(self) -> int:
        """That of its made-up inputs."""
        return int(self.inputs.get("seed", 0))

    @property
    def is_large(self) -> bool:
        """Such as a real network. Its runs get more time, and are not batched."""
        return bool(self.options.get("large"))

    @property
    def is_near_miss(self) -> bool:
        """Whether it is a changed copy of a corpus program."""
        return bool(self.options.get("near_miss"))

    def with_seed(self, seed: int) -> Subject:
        """Values that the user gave stay as they are."""
        return replace(self, inputs={**self.inputs, "seed": seed})


@dataclass(frozen=True)
class PassStep:
    """One pass to run: whole, or at one match. What `match` means is up to the target."""

    name: str
    match: int | str | None = None


@dataclass(frozen=True)
class Case:
    """A subject and the steps to run on it in turn. It is tried in many variants."""

    subject: Subject
    steps: tuple[PassStep, ...]

    @property
    def untransformed(self) -> Case:
        """The program as the first tested pass meets it."""
        return Case(self.subject, tuple(step for step in self.steps if step.match == SETUP))

    @property
    def has_tested_steps(self) -> bool:
        return any(step.match != SETUP for step in self.steps)


@dataclass(frozen=True)
class CaseVariant:
    """One way to run a case. Presentation 0 is the subject as written, and a negative number seeds an `Arranger`.

    A positive one is a seed of the target's own, as reproducers may hold.
    """

    order: Order
    presentation: Presentation = 0


BASE = CaseVariant(Order())


@dataclass(frozen=True)
class Failure:
    """What went wrong in one run."""

    kind: Kind
    message: str
    """The first difference in the output, the two unordered accesses, or the error's text."""
    signature: str = ""
    """Tells causes within one pass apart, so it holds no names, numbers or lines that change between programs:
    an exception's type and function, say, or the rule that validation broke."""
    pass_name: str = ""
    """The guilty pass, where known. Otherwise the campaign finds it from a traced run."""
    places: tuple[Place, ...] = ()
    """Where it was raised, best first."""
    # What the message was made from. Code reads these, and never the message.
    error: str = ""
    """The type of the exception, if there was one."""
    container: str = ""
    """The one that a race is on."""
    marks: frozenset[str] = frozenset()
    """Whatever else its target needs to know of it later, as that target's own constants."""

    def __post_init__(self) -> None:
        # The message goes into the campaign's state, its page and the exported scripts.
        object.__setattr__(self, "message", hide(self.message))

    @property
    def symptom(self) -> tuple[str, str, str]:
        """What must stay the same through reduction. A race is a wrong result that this schedule may have missed."""
        return (self.pass_name, "wrong" if self.kind == "race" else self.kind, self.signature)

    @property
    def key(self) -> str:
        """The symptom as one string, under which a campaign's state keeps it."""
        return " | ".join(self.symptom)


@dataclass(frozen=True)
class AppliedRewrite:
    """One rewrite. All but the first field are needed from traced runs only."""

    pass_name: str
    where: str = ""
    program: str | None = None
    """The program's text after the rewrite, so that the campaign can find the first one that broke the program."""
    before: Case | None = None
    """A case that starts just before this rewrite and repeats it. The reducer tries it first."""
    changes: Mapping[str, list[int]] = field(default_factory=dict)
    """Ids of IR nodes and states under "added", "removed" and "modified"."""


@dataclass(frozen=True)
class RunResult:
    """What one run made of a case."""

    applications: tuple[AppliedRewrite, ...] = ()
    program: str | None = None
    """The output, as text for the target's oracle."""
    fingerprint: str = ""
    """Equal for outputs that count as the same. Two of them for one presentation are `divergent`. Empty: no claim."""
    failure: Failure | None = None
    """A verdict that the target reached itself. It comes before the interpreter's."""
    skipped: str = ""
    """Why this run tested nothing, if so. It is then neither a pass nor a failure, and the report gives the reason."""
    is_only_validated: bool = False
    """Whether the output was checked in some way, but what it computes was not compared with the input's results."""
    counters: Mapping[str, int] = field(default_factory=dict)
    """Summed over the search into the report's `counters`. "compiled" adds to the report's own field.

    One whose name starts with "_" is for `conclude` alone.
    """
    coverage: frozenset[str] = frozenset()
    """What the run reached, when asked.

    The report counts those of the forms "PASS branch ANYTHING" and "PASS check NAME True" (or False).
    """
    summary: Mapping[str, int] | None = None
    """How many of each operator the output has, if the target tells. Outputs then differ only where these do."""
    listing: Mapping[str, Any] = field(default_factory=dict)
    """The `Arranger`'s report. It is needed from an `untransformed` case, and from a presentation with a `pair`."""
    traits: frozenset[str] = frozenset()
    """What a pass that failed did and met, if the target tells that as it runs; see `causes`."""
    edit_sites: frozenset[str] = frozenset()
    """Where a small change to the subject may pay, in the target's words. They come back to its `near_miss`."""


@dataclass(frozen=True)
class Description:
    """What a started target offers."""

    passes: tuple[str, ...]
    """The names that steps may have, after `--passes`."""
    versions: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    inconclusive: str = ""
    """Why no campaign on this target could test anything, if so."""
    checks: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Each pass's legality checks, where known."""
    branches: Mapping[str, int] = field(default_factory=dict)
    """How many branches each pass has, where known."""
    left_out: Mapping[str, str] = field(default_factory=dict)
    """The passes that exist but are not tried, each with the reason."""


@dataclass(frozen=True)
class Audit:
    """What compiling and running some outputs showed."""

    failures: Mapping[int, Failure] = field(default_factory=dict)
    """By position among the samples."""
    counters: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class AuditSample:
    """A distinct output that the interpreter found correct."""

    case: Case
    variant: CaseVariant
    result: RunResult
    oracle: Any = None
    """With the reference's `inputs` and `expected` results."""
    is_optional: bool = False
    """Whether the audit may pass it over even if it is the only one."""


class Dependence(IntEnum):
    """What a failure depends on. The lowest makes the best reproducer."""

    ORDER = 0
    PRESENTATION = 1
    NOTHING = 2


@dataclass(frozen=True)
class Evidence:
    """One failure, from the run that met it to its file. It gains fields as it is confirmed, reduced and blamed."""

    case: Case
    failure: Failure
    failing: CaseVariant
    passing: CaseVariant | None
    """None if it fails in every order. For a divergence, the variant with the other output."""
    result: RunResult = field(default_factory=RunResult)
    """Of the failing variant, traced. It stays in the worker."""
    finding: Finding | None = None
    """Set once it is confirmed."""
    position: int | None = None
    """Of the first application that broke the program. None if the guilty one never finished."""
    met_choice: bool = False
    audited: bool = False
    """Whether only compiling the output shows it."""
    cause: str = ""
    """The id that its symptom alone gives it."""
    traits: frozenset[str] = frozenset()
    """What tells it from other failures of its pass; see `causes`."""
    rules: tuple[str, ...] = ()
    """The fewest rules of its pass with which it still fails, if the pass has rules."""
    blamed: tuple[str, ...] = ()
    """The code that took the order, without line numbers."""
    is_reduced: bool = False
    texts: Mapping[str, str] = field(default_factory=dict)
    """The program "before" and "after" the guilty application, and in its "failing" and "passing" listings."""
    suffix: str = ""
    """Of the files that hold those."""
    graphs: Mapping[str, Any] = field(default_factory=dict)
    """The same as nodes and edges to draw, where the target gives them."""
    changes: Mapping[str, list[int]] = field(default_factory=dict)
    seconds: float = 0.0
    """Into the campaign, when its cause was first reported."""
    programs: int = 0

    @property
    def dependence(self) -> Dependence:
        if self.passing is None:
            return Dependence.NOTHING
        return Dependence.ORDER if self.passing.presentation == self.failing.presentation else Dependence.PRESENTATION

    @property
    def variants(self) -> list[CaseVariant]:
        return [self.failing] if self.passing is None else [self.failing, self.passing]

    @property
    def application(self) -> AppliedRewrite | None:
        return None if self.position is None else self.result.applications[self.position]

    def texts_around(self, original: str | None) -> tuple[str | None, str | None]:
        """The program before and after the guilty application, where known."""
        earlier = [each.program for each in self.result.applications[: self.position] if each.program is not None]
        after = self.application.program if self.application else None if earlier else self.result.program
        return earlier[-1] if earlier else original, after

    @property
    def reported(self) -> Finding:
        assert self.finding is not None, "it has not been confirmed"
        return self.finding


@dataclass(frozen=True)
class Confirmation:
    """A target's last word on a failure."""

    confirmed: bool = True
    note: str = ""
    """How it was confirmed, shown with the finding; or why not, which becomes a note in place of the finding."""
    counters: Mapping[str, int] = field(default_factory=dict)
    kind: Kind | None = None
    """What to call it instead, as when a race was seen to give a wrong result."""
    is_left_open: bool = False
    """Whether it could be neither confirmed nor refuted. The campaign is then not clean."""
