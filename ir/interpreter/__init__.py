"""The oracle: runs a program and refuses whatever has no defined result. It uses none of the symbolic analyses."""

from anyorder.ir.interpreter.machine import DEFAULT_BUDGET, interpret

__all__ = ["DEFAULT_BUDGET", "interpret"]
