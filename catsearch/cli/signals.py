"""Make every request to stop look like one plain Ctrl-C."""

import signal
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def interruptible() -> Iterator[None]:
    """Raise KeyboardInterrupt on Ctrl-C, and on the SIGTERM with which a cluster ends a job.

    An interrupt that lands in compiled code comes out as a SystemError, and one that reaches the workers
    first as a broken pool. So after a signal, any error counts as the interrupt.
    """
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received = []

    def stop(number: int, frame: object) -> None:
        received.append(number)
        # joblib would report the tasks that it cancels.
        warnings.filterwarnings("ignore", module="joblib")
        raise KeyboardInterrupt

    earlier = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    except Exception:
        if received:
            raise KeyboardInterrupt from None
        raise
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
