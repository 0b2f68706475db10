from anyorder.harness.guest import *  # noqa: F403
