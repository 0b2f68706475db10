"""The plant `wcr-not-propagated`."""

from __future__ import annotations

from anyorder.ir import Edge
from anyorder.passes.propagate_memlets import PropagateMemlets


class WcrLost(PropagateMemlets):
    """Leaves the WCR out of the summaries that it writes, so that MapFusion takes a sum for a plain write."""

    name = PropagateMemlets.name

    def conflict_resolution(self, edge: Edge) -> str | None:
        return None
