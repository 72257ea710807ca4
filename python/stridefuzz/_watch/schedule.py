"""Spreads checks over a run, within a share of its time."""

from __future__ import annotations

import time
from dataclasses import dataclass

MOST_TRIES = 3


@dataclass
class Standing:
    """Of one thing that is checked."""

    is_owed: bool = True  # It is checked whatever that costs.
    tries: int = 0
    round: int = 0


class Schedule:
    """In each round, everything that runs is checked once, so that no graph starves another."""

    def __init__(self, share: float, allowance: float) -> None:
        """The allowance is in seconds, and comes on top of what is owed."""
        self.share, self.allowance = share, allowance
        self.start = time.monotonic()
        self.round = 0
        self.spent = self.spent_in_round = 0.0

    def is_due(self, standing: Standing, may_begin_round: bool = True) -> bool:
        if standing.is_owed or standing.round < self.round:
            return True
        left = self.share * (time.monotonic() - self.start) - self.spent
        if not may_begin_round or self.spent_in_round > max(self.allowance, left):
            return False
        self.round, self.spent_in_round = self.round + 1, 0
        return True

    def charge(self, standing: Standing, seconds: float, is_complete: bool) -> None:
        allowed = 0 if standing.is_owed else min(seconds, self.allowance)
        self.allowance -= allowed
        self.spent += seconds - allowed
        self.spent_in_round += seconds
        standing.round, standing.tries = self.round, standing.tries + 1
        standing.is_owed = not is_complete and standing.tries < MOST_TRIES
