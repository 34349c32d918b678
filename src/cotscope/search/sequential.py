"""Whether a recipe meets a target: Wald's sequential test, and an interval that holds wherever it stops."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, comb, exp, inf, lgamma, log

# The chance that a recipe which just misses the target passes; and that one fails which errs half as often as allowed.
_FALSE_PASS, _FALSE_FAIL = 0.004, 0.015
# The first of these once more, for the one exact test that is made when the items run out.
_LAST_CHANCE = 0.004
_EACH_SIDE = 0.021
_MOST_FORESEEN = 5000


@dataclass(frozen=True)
class SequentialTest:
    """A test of a target that may stop after any item.

    `most` is the number of items at which it must end.
    """

    target: float
    most: int
    false_fail: float = _FALSE_FAIL

    @staticmethod
    def fewest_for(target: float) -> int:
        """With fewer items, not even a faultless run could pass."""
        return ceil(log(_LAST_CHANCE) / log(target))

    def verdict(self, right: int, wrong: int, ended: bool) -> str:
        evidence = self._evidence(right, wrong)
        if evidence >= -log(_FALSE_PASS) or (ended and _tail(right, wrong, self.target) < _LAST_CHANCE):
            return "confirmed"
        return "rejected" if evidence <= log(self.false_fail) else "open"

    def next_items(self, right: int, wrong: int) -> int:
        """Few at first, since most recipes fail at once; and never many more than could end the test."""
        to_pass = (-log(_FALSE_PASS) - self._evidence(right, wrong)) / self._evidence(1, 0)
        return min(self.most - right - wrong, max(8, min((right + wrong) // 2, ceil(to_pass))))

    def items_to_pass(self, accuracy: float) -> float:
        """On average, for a recipe of this accuracy."""
        drift = self._evidence(accuracy, 1 - accuracy)
        return -log(_FALSE_PASS) / drift if drift > 0 else inf

    def items_to_confirm(self, accuracy: float) -> float:
        """About how many items would confirm a recipe that stays this accurate. Infinite where none would."""
        if accuracy <= self.target:
            return inf
        items = self.fewest_for(self.target)
        while items < _MOST_FORESEEN:
            wrong = round(items * (1 - accuracy))
            if _tail(items - wrong, wrong, self.target) < _LAST_CHANCE:
                return items
            items = ceil(1.05 * items)
        return inf

    def interval(self, right: int, wrong: int, ended: bool) -> tuple[float, float]:
        """Each end is where a test martingale reaches its bound, so by Ville's inequality it holds at any stop."""
        n, bound = right + wrong, -log(_EACH_SIDE)
        mixture = lgamma(right + 1) + lgamma(wrong + 1) - lgamma(n + 2)
        high = _where(lambda p: mixture - right * log(p) - wrong * log(1 - p) < bound, right / n, 1)
        low = 1 / (2 * exp(min(50, (bound + wrong * log(2)) / right)) - 1) if right else 0.0
        if ended:
            low = max(low, _where(lambda p: _tail(right, wrong, p) >= _LAST_CHANCE, right / n, 0))
        return min(low, right / n), high

    def _evidence(self, right: float, wrong: float) -> float:
        """For a recipe that errs half as often as the target allows, against one that just meets it."""
        return right * log((1 + self.target) / (2 * self.target)) - wrong * log(2)


def _tail(right: int, wrong: int, p: float) -> float:
    """The chance of at most this many wrong items."""
    n = right + wrong
    return sum(exp(log(comb(n, k)) + k * log(1 - p) + (n - k) * log(p)) for k in range(wrong + 1))


def _where(holds: Callable[[float], bool], inside: float, outside: float) -> float:
    """The point between the two up to which something holds."""
    for _ in range(30 if inside != outside else 0):
        middle = (inside + outside) / 2
        inside, outside = (middle, outside) if holds(middle) else (inside, middle)
    return outside
