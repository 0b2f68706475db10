"""Run by DaCe's interpreter: saves one SDFG that computes many expressions, since each compilation costs seconds.

Its argument is a JSON file with the `dtypes` of the operands, the number of `rows` of them, and the code for each
`place` where DaCe has expressions. The results go to an array of that name, as float64.
"""

import json
import sys
from pathlib import Path

import dace

request = Path(sys.argv[1])
asked = json.loads(request.read_text())
rows, places = asked["rows"], asked["places"]
operands = {name: getattr(dace, dtype.replace("bool", "bool_")) for name, dtype in asked["dtypes"].items()}

sdfg = dace.SDFG("expressions")
for name in "NMK":
    sdfg.add_symbol(name, dace.int32)
for name, dtype in operands.items():
    sdfg.add_array(f"{name}_rows", [rows], dtype)
sdfg.add_array("ramp", [201], dace.float64)
sdfg.add_array("tasklet", [rows, len(places["tasklet"])], dace.float64)
for place in ("subset", "subscript", "transition", "shape"):
    sdfg.add_array(place, [len(places[place])], dace.float64)

state = sdfg.add_state("in_tasklet")
inputs = {name: dace.Memlet(f"{name}_rows[row]") for name in operands}
code = "\n".join(each.replace("RESULT", f"out[{k}]") for k, each in enumerate(places["tasklet"]))
outputs = {"out": dace.Memlet(f"tasklet[row, 0:{len(places['tasklet'])}]")}
state.add_mapped_tasklet("all", {"row": f"0:{rows}"}, inputs, code, outputs, external_edges=True)


def compute(state, place, code, inputs):
    """One tasklet with a line for each expression."""
    lines = "\n".join(f"out[{k}] = {each}" for k, each in enumerate(code))
    tasklet = state.add_tasklet(place, dict.fromkeys(inputs), {"out": None}, lines)
    for name, memlet in inputs.items():
        state.add_edge(state.add_read(memlet.data), None, tasklet, name, memlet)
    state.add_edge(tasklet, "out", state.add_write(place), None, dace.Memlet(f"{place}[0:{len(code)}]"))


reads = {f"x{k}": dace.Memlet(f"ramp[100 + ({each})]") for k, each in enumerate(places["subset"])}
compute(state, "subset", list(reads), reads)
compute(state, "subscript", [f"x[100 + ({each})]" for each in places["subscript"]], {"x": dace.Memlet("ramp[0:201]")})

assignments = {f"s{k}": each for k, each in enumerate(places["transition"])}
for name in assignments:
    sdfg.add_symbol(name, dace.float64)
compute(sdfg.add_state_after(state, "assigned", assignments=assignments), "transition", list(assignments), {})

in_turn = dace.ScheduleType.Sequential  # OpenMP refuses the bound that DaCe 2.0 prints for `(N + 1) // 2`.
N, M = dace.symbol("N"), dace.symbol("M")
for k, each in enumerate(places["shape"]):
    size = eval(each, {"N": N, "M": M, **vars(dace.symbolic)})
    sdfg.add_array(f"sized{k}", [size], dace.float64)
    inputs, outputs = {"x": dace.Memlet(f"sized{k}[i]")}, {"y": dace.Memlet(f"shape[{k}]", wcr="lambda a, b: a + b")}
    span = dace.subsets.Range([(0, size - 1, 1)])
    state.add_mapped_tasklet(f"sum{k}", {"i": span}, inputs, "y = x", outputs, in_turn, external_edges=True)

sdfg.save(str(request.with_suffix(".sdfg")))
