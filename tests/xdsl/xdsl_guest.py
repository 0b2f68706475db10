"""The class of the xDSL target, loaded as a guest loads it. For the checks that run where xDSL is installed."""

import importlib.util
import sys
from pathlib import Path
from random import Random

ROOT = Path(__file__).parents[2]
ENGINE = importlib.util.spec_from_file_location("anyorder_guest", ROOT / "harness" / "guest" / "__init__.py")
sys.modules["anyorder_guest"] = importlib.util.module_from_spec(ENGINE)
ENGINE.loader.exec_module(sys.modules["anyorder_guest"])
sys.path.insert(0, str(ROOT / "fuzz" / "targets" / "xdsl"))

from guest.dialect import Xdsl  # noqa: E402
from guest.dominance import DominanceError  # noqa: E402

from anyorder_guest import Arranger, Declined  # noqa: E402

__all__ = ["XDSL", "Arranger", "Declined", "DominanceError", "difference"]

XDSL = Xdsl()
XDSL.configure({}, [])


def difference(before, after):
    programs = XDSL.parse(before), XDSL.parse(after)
    for program in programs:
        XDSL.validate(program)
    return XDSL.compare(*programs, Random(1))
