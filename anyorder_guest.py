"""What a plug-in may import of the order engine. See docs/reference/targets.md.

In the target's interpreter the engine itself is loaded under this name, whether anyorder is installed there or not.
This module stands in for it everywhere else: in a plug-in's own tests, and for type checkers.

pytest also needs this distribution to have one top-level module. It rewrites the assertions of a plugin's top-level
modules and packages, and `anyorder`, a namespace, is neither. Finding none, it would look one folder down, rewrite a
user's own `ir` or `passes`, and warn in every run that `__main__` is already imported.
"""

from anyorder.harness.guest import *  # noqa: F403
