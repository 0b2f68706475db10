import dace
from dace.transformation.dataflow import MapTiling

sdfg = dace.SDFG("given")
sdfg.add_array("A", [4], dace.float64)
sdfg.add_array("B", [4], dace.float64)
read, write = {"x": dace.Memlet("A[i]")}, {"y": dace.Memlet("B[i]")}
sdfg.add_state().add_mapped_tasklet("t", {"i": "0:4"}, read, "y = x", write, external_edges=True)
sdfg.apply_transformations(MapTiling, options={"tile_sizes": (2,)})
