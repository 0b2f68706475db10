"""The xDSL plug-in. It runs in the interpreter that has xDSL; `dialect.py` holds the class."""
