"""The class that tells anyorder about torch.fx."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable, Mapping, Sequence
from random import Random
from typing import Any, ClassVar

import torch
from torch.fx import Graph, GraphModule

from anyorder_guest import Call, Role

from . import corpus, explaining, generator, listings, oracle, passes, programs, reduction, script, text
from .programs import Program

_PASS_MODULES = (
    "torch.fx.passes.",
    "torch.fx.experimental.",
    "torch.fx.subgraph_rewriter",
    "torch._functorch.",
    "torch._inductor.",
    "torch.ao.",
    "torch.export.passes",
)
_PASS_METHODS = ("eliminate_dead_code", "run_decompositions", "transform")
_READING_METHODS = ("nodes", "find_nodes", "code", "print_readable", "print_tabular", "python_code", "__str__")


class Fx:
    """`docs/reference/fx.md` gives the rules."""

    package = "torch"
    suffix = ".fx"
    suffixes = (".fx", ".pt2")
    returns = "program"
    is_rewritten = True  # A pass may do no more than schedule.
    effort: ClassVar = {
        "timeout": 30,
        "orders": 1,
        "shuffles": 3,
        "listings_per_turn": 16,
        "reduction_runs": 1000,
        "batch": 48,  # Each has a new fork, in which torch fills its caches again.
        "cases_per_fork": 12,  # Fewer than the parsed programs that the adapter keeps.
        "reimported_share": 0.0004,  # Importing torch takes as long as a hundred programs.
    }
    entries: ClassVar = {"torch._dynamo.output_graph:OutputGraph.call_user_compiler": corpus.from_dynamo}
    producers: ClassVar = {
        "torch.export:export": corpus.from_exported,
        "torch.fx.experimental.proxy_tensor:_MakefxTracer.trace": corpus.from_make_fx,
    }

    parse = staticmethod(text.parse)
    print = staticmethod(text.text_of)
    save = staticmethod(corpus.saved_text)
    read = staticmethod(corpus.examples)
    copy = programs.LazyCopy
    generate = staticmethod(generator.generate)
    present = staticmethod(listings.present)
    viewing = staticmethod(listings.viewing)
    as_pass = staticmethod(passes.as_pass)
    with_rules = staticmethod(passes.with_stages)
    validate = staticmethod(oracle.validate)
    compare = staticmethod(oracle.compare)
    damage = staticmethod(oracle.damaged)
    size = staticmethod(reduction.size)
    smaller = staticmethod(reduction.smaller)
    summary = staticmethod(explaining.operator_counts)
    picture = staticmethod(explaining.picture)
    traits = staticmethod(explaining.traits)
    faulty_edit = staticmethod(explaining.inserting_line)
    hints = staticmethod(explaining.hints)
    export = staticmethod(script.files)

    def configure(self, options: Mapping[str, str], folders: Sequence[str]) -> None:
        passes.check_options(options)
        importlib.import_module("torch._dynamo")  # Some operators import it when first called, which takes seconds.
        torch.set_num_threads(1)  # A process with threads cannot be forked.
        warnings.simplefilter("ignore")

    def passes(self) -> Mapping[str, Callable[..., Program]]:
        return passes.WarmPasses()

    def rules(self, pass_name: str) -> dict[str, None]:
        return dict.fromkeys(passes.TORCH_PASSES[pass_name].stages)

    def mutate(self, program: Program, rng: Random) -> None:
        """The same graph, for which other partitions and patterns are made up."""
        program.seed = rng.randrange(10**6)

    def graph_of(self, value: Any) -> Any:
        kind = type(value)
        if issubclass(kind, (GraphModule, torch.export.ExportedProgram)):
            is_built = "_graph" in vars(value) or "_graph_module" in vars(value).get("_modules", vars(value))
            return value.graph if is_built else None
        return value if issubclass(kind, Graph) and hasattr(value, "_find_nodes_lookup_table") else None

    def program_of(self, graph: Any) -> Program:
        """The functions in `entries` and `producers` give a whole program, since a graph does not know its inputs."""
        return graph if isinstance(graph, Program) else Program(graph)

    def holds_private_data(self, graph: Any) -> bool:
        return graph.owning_module is not None and bool(graph.owning_module.state_dict())

    def role_of(self, call: Call) -> Role:
        if call.function in _PASS_METHODS or call.module.startswith(_PASS_MODULES):
            return Role.HANDS_OVER
        if call.function in _READING_METHODS:
            return Role.READS
        return Role.COPIES if call.default is Role.COPIES else Role.IGNORES
