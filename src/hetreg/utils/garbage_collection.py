"""Settings of the cyclic garbage collector for a process that this package owns."""

import atexit
import gc

ALLOCATION_THRESHOLD = 50_000  # the default is 700


def reduce_garbage_collection() -> None:
    """Collect rarely, and never traverse the objects that exist now or at exit.

    The imported libraries hold many objects and little garbage. Traversing them takes about a
    tenth of a short process's time.
    """
    gc.freeze()
    gc.set_threshold(ALLOCATION_THRESHOLD)
    atexit.register(gc.freeze)
