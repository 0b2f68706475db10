"""Transformations of the IR, the driver that runs them, and faults to plant in them."""

from anyorder.passes.base import Pass, Pipeline, check
from anyorder.passes.driver import Application, Driver, NeverSettles, Refusal, transform
from anyorder.passes.plants import NAMED_PLANTS
from anyorder.passes.registry import Registry, UnknownName

__all__ = [
    "NAMED_PLANTS",
    "Application",
    "Driver",
    "NeverSettles",
    "Pass",
    "Pipeline",
    "Refusal",
    "Registry",
    "UnknownName",
    "check",
    "transform",
]
