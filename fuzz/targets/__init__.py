"""What a campaign fuzzes. To add a target, subclass `FuzzTarget` and name the class in `--target`."""

from anyorder.fuzz.targets.base import FuzzTarget
from anyorder.fuzz.targets.model import (
    IR,
    Application,
    Audit,
    Case,
    Confirmation,
    Description,
    Evidence,
    Failure,
    Result,
    Sample,
    Step,
    Subject,
    TargetSpec,
    Unusable,
    Variant,
)
from anyorder.fuzz.targets.runs import failure_of
from anyorder.harness.outcome import Run
from anyorder.harness.session import Session
from anyorder.harness.target import Target

__all__ = [
    "IR",
    "Application",
    "Audit",
    "Case",
    "Confirmation",
    "Description",
    "Evidence",
    "Failure",
    "FuzzTarget",
    "Result",
    "Run",
    "Sample",
    "Session",
    "Step",
    "Subject",
    "Target",
    "TargetSpec",
    "Unusable",
    "Variant",
    "failure_of",
]
