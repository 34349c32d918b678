"""How long an input a recipe may be trusted with, by what was measured of it."""

from collections.abc import Iterator
from itertools import chain, islice
from math import log
from typing import Any

from cotscope.errors import note
from cotscope.solver.recipe_files import Measured
from cotscope.tasks import Task

_REMEDY = "Run `cotscope diagnose` on longer inputs, or solve it anyway with --any-length (in Python, any_length=True)."


class Reach:
    """The length past which a recipe gives a failure, and not an answer that is likely to be wrong.

    Inputs that go whole may not be far longer than those measured. Where they are cut, errors add up: a recipe that is
    right on a share p of inputs is right on about p² of those twice as long. Its limit is where even the top of its
    interval falls to a half. One that was never seen to fail has no limit, and says that it cannot tell.
    """

    def __init__(self, task: Task[Any], measured: Measured, longest_known: int, goes_whole: bool) -> None:
        self._task, self._unit = task, f"{task.length_unit}s"
        self._far = longest_known
        self._measured_on = f"was measured on up to {measured.length:,} {self._unit}"
        self._has_warned = False
        self._limit: int | None = None
        if goes_whole:
            self._limit, self._reason = self._far, "It sends an input in one call"
        elif measured.high and measured.high < 1:
            self._limit = max(self._far, int(measured.length * log(0.5, measured.high)))
            self._reason = "If its errors there add up with length, most answers this long are wrong"

    def admit(self, given: Any) -> tuple[Any, str | None]:
        """The input, and the failure if it is too long. A stream is read ahead only as far as it takes to tell."""
        if isinstance(given, Iterator):
            head = list(islice(given, (self._limit or self._far) + 1))
            given = chain(head, given)
        else:
            head = given
        length = self._task.length(head)
        if self._limit and length > self._limit:
            return head, (
                f"the input is too long: it has over {self._limit:,} {self._unit}, but this recipe "
                f"{self._measured_on}. {self._reason}. {_REMEDY}"
            )
        if length > self._far and not self._has_warned:
            self._has_warned = True
            note(
                f"warning: an input has over {self._far:,} {self._unit}, but this recipe {self._measured_on}, so its "
                "accuracy there is not known. `cotscope diagnose` on such inputs measures it."
            )
        return given, None
