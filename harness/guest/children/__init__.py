"""Following the Python programs that a target starts.

`spawning` notices the first child of a run and starts the `watcher`, a process that sees every program that the run
and its descendants execute. The watcher gives each Python the environment that `startup` describes, and that Python
then calls `joining.enter` before any code of its own.

The watcher imports this package by itself, to start quickly, so its modules import nothing from outside the package.
"""
