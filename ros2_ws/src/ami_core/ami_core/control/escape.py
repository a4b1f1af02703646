"""Load limits that an operator may exceed a little, to steer the arm out of a contact."""

import numpy as np

ESCAPE_MARGIN = 0.1
"""While escaping, a load may grow by this fraction of its limit above its value at the start of the escape."""


class EscapeLimits:
    """The limits in force for one or more loads, in any units.

    After a force stop, the load may still be over its limit, which would forbid the very motion that relieves it. An
    operator's motion therefore gets raised limits. They are raised only once for a contact, so that repeated jogs
    cannot ratchet the load up.
    """

    def __init__(self, nominal: np.ndarray) -> None:
        self._nominal = self.allowed = nominal
        self._raised: np.ndarray | None = None

    def begin_motion(self, loads: np.ndarray, escaping: bool) -> None:
        """Set `allowed` for a motion that starts under these loads. `escaping` means that an operator steers."""
        needed = loads + ESCAPE_MARGIN * self._nominal
        if (needed <= self._nominal).all():
            self._raised = None
        elif escaping and self._raised is None:
            self._raised = np.maximum(self._nominal, needed)
        self.allowed = self._raised if escaping and self._raised is not None else self._nominal

    def restore(self) -> None:
        """End the escape. Call it once every load is two margins below its nominal limit."""
        self.allowed, self._raised = self._nominal, None
