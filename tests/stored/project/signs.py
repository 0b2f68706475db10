"""The `FuzzTarget` that a saved reproducer names, after the upgrade step in CHANGELOG.md."""

from anyorder import ir
from anyorder.fuzz.targets import AirDialect


class TextTarget(AirDialect):
    def passes(self):
        return {"swap_signs": lambda program: ir.parse(ir.to_text(program).replace(" + ", " - "))}
