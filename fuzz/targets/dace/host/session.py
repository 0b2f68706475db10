"""The session in which DaCe runs, and questions to it."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any

from anyorder.fuzz.model import TargetSpec
from anyorder.fuzz.targets.sharing import SharingSession
from anyorder.harness.engine.plugins import guest_function
from anyorder.harness.paths import cache_folder

Data = dict[str, Any]

_ENTRY = guest_function("anyorder.fuzz.targets.dace.guest.service:serve")
_WALL_SECONDS = 600.0
"""A backstop only. The adapter limits a pass's processor time itself, which a busy machine does not stretch."""

_SETTINGS = {
    "DACE_optimizer_match_exception": "1",
    "DACE_testing_deserialize_exception": "1",
    "DACE_store_history": "0",
    "DACE_progress": "0",
    "DACE_debugprint": "0",
    "DACE_default_build_folder": ".dacecache",
    "DACE_cache": "unique",
    "DACE_compiler_use_cache": "0",
    # No optimiser and no fast math, which would change results.
    "DACE_compiler_build_type": "Debug",
    "DACE_compiler_cpu_args": "-fPIC -O0 -g0 -w",
    "SYMPY_CACHE_SIZE": "20000",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "PYTHONWARNINGS": "ignore",
}


def open_session(spec: TargetSpec, graphs: Path) -> SharingSession:
    """`graphs` is a private folder for the SDFGs that no pass has touched yet."""
    # DaCe 2.0 keeps a precompiled header there. It holds nothing of any program, and takes seconds to make.
    headers = cache_folder() / "dace"
    passes = spec.passes or spec.recorded
    users_packages = sorted({name.partition(":")[0].partition(".")[0] for name in passes if ":" in name})
    own = {"ANYORDER_DACE_GRAPHS": str(graphs), "ANYORDER_DACE_OPTIONS": json.dumps(dict(spec.options))}
    return SharingSession(
        _ENTRY,
        python=spec.python,
        packages=["dace", *users_packages],
        path=map(Path, spec.path),
        plain=True,
        timeout=_WALL_SECONDS,
        env={**_SETTINGS, "DACE_BUILD_CACHE_DIR": str(headers), **own},
        warm_up={"op": "warm_up", "passes": list(passes)},
    )
