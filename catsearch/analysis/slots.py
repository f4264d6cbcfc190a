"""The places in a batch: which rows may still take one."""

import numpy as np

# The share of a batch that may be expected to fail, beyond what the safest rows would. Some must, or a best
# run at the edge of a failing region would never be reached.
_FAILURES_ACCEPTED = 0.075
_LIKELY_TO_FAIL = 0.5
_SMALLEST_BATCH = 5  # smaller ones take this one's risk, or a single run could take next to none


class Slots:
    """`places` locates the open rows and then the pending runs. Rows that differ by less than 1 are one."""

    def __init__(self, count: int, places: np.ndarray, failing: np.ndarray) -> None:
        self.count, self.failing, self.rows = count, failing, list[int]()
        self._places, self.distance = places, np.full(len(failing), np.inf)
        self._budget = _FAILURES_ACCEPTED * max(count, _SMALLEST_BATCH)
        self._extra = failing - failing.min(initial=1)
        for row in range(len(failing), len(places)):
            self._avoid(row)

    def open(self) -> np.ndarray:
        """The rows that may be taken next, which is none once the batch is full."""
        free = (self.distance >= 1) & (len(self.rows) < self.count)
        if not free.any():
            return free
        # Each row leaves some of the budget to those after it.
        share = self._budget / min(self.count - len(self.rows), 2)
        return free & (self._extra <= max(min(share, _LIKELY_TO_FAIL), self._extra[free].min()))

    def take(self, gains: np.ndarray, among: np.ndarray) -> int:
        self.rows.append(row := int(np.argmax(np.where(among, gains, -np.inf))))
        self._budget -= self._extra[row]
        self._avoid(row)
        return row

    def _avoid(self, row: int) -> None:
        gaps = np.abs(self._places[: len(self.distance)] - self._places[row]).max(axis=1)
        self.distance = np.minimum(self.distance, gaps)
