"""What unblur's own processes do before they load PyTorch. A caller's process is left alone."""

import gc

#: Collections of younger objects to each one of all objects. Python's own figure is 10.
FULL_COLLECTION_INTERVAL = 1000


def put_off_full_collections() -> None:
    """Spare a sixth of the imports' time, which goes on looking for garbage among the modules."""
    gc.set_threshold(*gc.get_threshold()[:2], FULL_COLLECTION_INTERVAL)
