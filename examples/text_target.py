"""A transformation of anyorder's IR that is no `Pass`: it works on the program's text.

Fuzz it with `anyorder fuzz --target examples/text_target.py:TextTarget --programs 30`.
"""

import re

from anyorder import ir
from anyorder.fuzz.targets import AirDialect


def make_sequential(program: ir.Graph) -> ir.Graph:
    return ir.parse(re.sub(r"(?m)(= map .*\])$", r"\1 sequential", ir.to_text(program)))


class TextTarget(AirDialect):
    def passes(self):
        return {"make_sequential": make_sequential}
