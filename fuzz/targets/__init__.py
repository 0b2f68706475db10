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
    "Sample",
    "Step",
    "Subject",
    "TargetSpec",
    "Unusable",
    "Variant",
    "failure_of",
]
