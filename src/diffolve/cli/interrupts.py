"""Makes SIGTERM, as a batch scheduler sends it, end a command as gently as Ctrl-C."""

import math
import signal
import time

# Wrappers such as `timeout` pass on a signal that the process may have got already.
_REPEAT_SECONDS = 2.0


class _Terminated(KeyboardInterrupt):
    pass


def interrupt_on_signals() -> None:
    """Make SIGINT and SIGTERM raise `KeyboardInterrupt`. A quick repeat counts once."""
    last = -math.inf

    def interrupt(number: int, _: object) -> None:
        nonlocal last
        if time.monotonic() - last >= _REPEAT_SECONDS:
            last = time.monotonic()
            raise _Terminated if number == signal.SIGTERM else KeyboardInterrupt

    signal.signal(signal.SIGTERM, interrupt)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job ignores it
        signal.signal(signal.SIGINT, interrupt)


def exit_status(interrupt: KeyboardInterrupt) -> int:
    return 128 + (signal.SIGTERM if isinstance(interrupt, _Terminated) else signal.SIGINT)
