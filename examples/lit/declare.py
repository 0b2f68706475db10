"""A tiny compiler with an order bug: it declares the variables of an expression."""

import re
import sys

names = set(re.findall(r"[a-z]+", sys.argv[1]))
print("int", ", ".join(names))
