"""An interpreter with a pinned release of xDSL, built once into the user's cache folder."""

from dace_environments import python_having

PINS = ("xdsl==0.75.0", "pytest")


def python_with_xdsl():
    return python_having("xdsl", PINS)


if __name__ == "__main__":
    print(python_with_xdsl())
