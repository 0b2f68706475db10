"""DaCe as a plug-in, for `--vary graphs` and `record`. Campaigns have a host side of their own, in `host/target.py`."""

from __future__ import annotations

import copy
import json
from typing import Any

from anyorder_guest import Call, Role

from . import order
from .entries import ENTRIES
from .saving import saved

# Nearly all that builds an SDFG takes one, so only these calls hand it over. They may run a chosen pass.
_MODULES = ("dace.transformation.", "dace.codegen.", "dace.sdfg.analysis.", "dace.sdfg.propagation", "dace.sdfg.utils")
_METHODS = ("__call__", "apply_", "auto_optimize", "compile", "expand_", "generate_code", "simplify", "validate")
_READERS = ("block_id", "hash_sdfg", "node_id", "save", "to_json")


class DaCe:
    """A graph is an outermost SDFG."""

    package = "dace"
    suffix = ".sdfg"
    entries = ENTRIES
    present = staticmethod(order.present)
    viewing = staticmethod(order.viewing)

    def graph_of(self, value: Any) -> Any:
        if order.is_a(value, "SDFG"):
            sdfg = value
        elif order.is_a(value, "SDFGState") or order.is_a(value, "ControlFlowBlock"):
            sdfg = getattr(value, "sdfg", None)
        else:
            return None
        while getattr(sdfg, "parent_sdfg", None) is not None:
            sdfg = sdfg.parent_sdfg
        return sdfg

    def size(self, sdfg: Any) -> object:
        return len(sdfg.arrays), [(len(part.nodes()), len(part.edges())) for part in order.graphs_in(sdfg)]

    def save(self, sdfg: Any) -> str:
        return saved(copy.deepcopy(sdfg))  # Saving refreshes what DaCe keeps on a graph.

    def canonical(self, text: str) -> str:
        """The order of a dictionary's keys may follow the hash seed, and makes no other graph."""
        return json.dumps(json.loads(text), sort_keys=True)

    def role_of(self, call: Call) -> Role:
        if call.default is Role.IGNORES:
            return Role.IGNORES
        is_method = call.module == "dace.sdfg.sdfg" and call.function.startswith(_METHODS)
        if is_method or call.module.startswith(_MODULES):
            return Role.HANDS_OVER
        return Role.READS if call.function in _READERS else Role.IGNORES
