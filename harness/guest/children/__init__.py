"""Following the Python programs that a target starts.

`spawning` notices the first child of a run and starts the `watcher`, a process that sees every program that the run
and its descendants execute. The watcher gives each Python the environment that `startup` describes, and that Python
then calls `joining.enter` before any code of its own.

`run_command` is the script that stands for the command of `check --exec`.

The watcher loads this package without the rest of the guest, to start quickly. So it, and the modules that it imports,
must import nothing from outside the package.
"""
