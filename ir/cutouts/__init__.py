"""Cuts a region out of a program, as a program of its own."""

from anyorder.ir.cutouts.extract import Cutout, cutout
from anyorder.ir.cutouts.sampling import Sample

__all__ = ["Cutout", "Sample", "cutout"]
