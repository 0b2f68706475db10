"""The versions that a reproducer records."""

import importlib.metadata
import platform
import sys


def versions(packages: list[str]) -> dict[str, str]:
    found = {"python": platform.python_version()}
    for name in packages:
        top = name.partition(".")[0]
        try:
            found[top] = importlib.metadata.version(top)
        except importlib.metadata.PackageNotFoundError:
            declared = getattr(sys.modules.get(top), "__version__", None)
            if isinstance(declared, str):
                found[top] = declared
    return found
