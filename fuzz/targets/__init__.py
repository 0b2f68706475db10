"""What a campaign fuzzes. To add an IR, write a `Dialect` and name the class in `--target`."""

from typing import TYPE_CHECKING, Any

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
from anyorder.fuzz.targets.runs import failure_of
from anyorder.harness.engine.outcome import Run
from anyorder.harness.engine.session import Session
from anyorder.harness.engine.target import Target

if TYPE_CHECKING:
    from anyorder.fuzz.targets.air.dialect import AirDialect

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


def __getattr__(name: str) -> Any:
    """Every target imports this package, and only our own should pay for importing our IR."""
    if name != "AirDialect":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from anyorder.fuzz.targets.air.dialect import AirDialect

    return AirDialect
