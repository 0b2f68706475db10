"""What a campaign needs of a target, as five small interfaces. The core reaches every IR through these alone."""

from anyorder.fuzz.backend.effort import Effort
from anyorder.fuzz.backend.explaining import Explainer
from anyorder.fuzz.backend.judging import OutputJudge
from anyorder.fuzz.backend.programs import ProgramSource
from anyorder.fuzz.backend.running import PassRunner
from anyorder.fuzz.backend.shrinking import Shrinker, Sweep

__all__ = ["Backend", "Effort", "Explainer", "OutputJudge", "PassRunner", "ProgramSource", "Shrinker", "Sweep"]


class Backend(ProgramSource, PassRunner, OutputJudge, Shrinker, Explainer):
    """One target: where its programs come from, and how they are run, judged, reduced and explained.

    Each worker builds its own from a `TargetSpec`. Every method must give the same answer for the same arguments,
    whatever was asked before, since findings may not depend on how the work was shared out.
    """
