"""Cheaper training, for tests that are about something else. The demo trains in full."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

ONE_TRIAL = {"trainer.ENOUGH_HELD_OUT": 1, "trainer.ENOUGH_GOOD_OR_BAD": 1}  # the same model, with a rougher margin
FEW_ROWS = {"pooled.ROWS": 6000, "pooled.PROBE_ROWS": 1500}
HASTY = ONE_TRIAL | FEW_ROWS


@contextmanager
def taking(shortcuts):
    with ExitStack() as patches:
        for name, value in shortcuts.items():
            patches.enter_context(patch(f"ecojet_host.training.{name}", value))
        yield


def script_taking(shortcuts):
    """For a command in a process of its own."""
    starts = (f"patch('ecojet_host.training.{name}', {value}).start()" for name, value in shortcuts.items())
    return "; ".join(["from unittest.mock import patch", *starts])
