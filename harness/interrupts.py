"""The signals that ask a command to stop. Each acts as Ctrl-C does, so that clean-up runs and findings are kept."""

from __future__ import annotations

import contextlib
import os
import signal
import threading
from collections.abc import Callable, Iterator

# Ctrl-C, a cancelled CI job, and a closed terminal.
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def _interrupt() -> None:
    raise KeyboardInterrupt


def _discard_output_to_closed_terminal() -> None:
    """Writing there fails, which would end the command before its report is saved."""
    for descriptor in (1, 2):
        try:
            os.write(descriptor, b"")
        except OSError:
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), descriptor)


@contextlib.contextmanager
def stopping_gently(stop: Callable[[], None] = _interrupt) -> Iterator[None]:
    """Calls `stop` on the first such signal. After that, only a further Ctrl-C cuts the clean-up short.

    `timeout` and shells send SIGTERM and SIGHUP twice, to the process and to its group, so a repeat means nothing.
    Under `nohup`, SIGHUP stays ignored.
    """
    is_stopping = False

    def on_signal(number: int, _: object) -> None:
        nonlocal is_stopping
        _discard_output_to_closed_terminal()
        if not is_stopping:
            is_stopping = True
            stop()
        elif number == signal.SIGINT:
            raise KeyboardInterrupt

    earlier = {}
    if threading.current_thread() is threading.main_thread():
        for number in STOP_SIGNALS:
            if (number, signal.getsignal(number)) != (signal.SIGHUP, signal.SIG_IGN):
                earlier[number] = signal.signal(number, on_signal)
    try:
        yield
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
