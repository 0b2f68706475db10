"""The rules that a well-formed program keeps. What depends on values, such as a race, is the interpreter's to find."""

from anyorder.ir.validation.graphs import validate

__all__ = ["validate"]
