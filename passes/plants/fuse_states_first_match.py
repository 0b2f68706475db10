"""The plant `fuse-states-first-match`."""

from __future__ import annotations

from anyorder.passes.fuse_states import FuseStates, Fusion


class FirstMatchOnly(FuseStates):
    """Looks for overwrite hazards only on the first of the containers that two states share."""

    name = FuseStates.name

    def writes_follow_reads(self, match: Fusion) -> bool:
        return not self._first_shared(match) & match.hazards.write_after_read

    def writes_follow_writes(self, match: Fusion) -> bool:
        return not self._first_shared(match) & match.hazards.write_after_write

    def _first_shared(self, match: Fusion) -> set[str]:
        shared = {touch.memory for touch in match.later if match.timeline.is_used_by(touch.memory, match.earlier)}
        for name in shared:
            return {name}
        return set()
