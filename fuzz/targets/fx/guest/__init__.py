"""The torch.fx plug-in. It runs in the interpreter that has torch; `dialect.py` holds the class.

Exported scripts are put together from these modules' own definitions (see `script.py`). So they import one another's
names with `from .module import name`, and no two of them define the same name.
"""
