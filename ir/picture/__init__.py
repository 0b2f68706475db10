"""Draws programs as SVG, with a layout of our own."""

from anyorder.ir.picture.programs import comparison_svg, to_svg

__all__ = ["comparison_svg", "to_svg"]
