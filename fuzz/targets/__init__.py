"""What a campaign fuzzes. To add an IR, write a `Dialect` and name the class in `--target`."""

from anyorder.fuzz.model import (
    IR,
    Audit,
    Case,
    Confirmation,
    Description,
    Evidence,
    Failure,
    Subject,
    TargetSpec,
    Unusable,
)
from anyorder.fuzz.protocol import Dialect
from anyorder.fuzz.targets.air.dialect import AirDialect
from anyorder.fuzz.targets.runs import failure_of
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target

__all__ = [
    "IR",
    "AirDialect",
    "Audit",
    "Case",
    "Confirmation",
    "Description",
    "Dialect",
    "Evidence",
    "Failure",
    "Run",
    "Session",
    "Subject",
    "Target",
    "TargetSpec",
    "Unusable",
    "failure_of",
]
