"""Code that keeps the state: it takes one result after another, and gives what they come to."""

from collections.abc import Iterable
from copy import deepcopy
from decimal import Decimal
from typing import Any

from cotscope.parsing.values import to_json
from cotscope.tasks.each_form import Combine


class NoTotal(ValueError):
    """The results come to no one value, as when two keys tie under `pick`."""


class Total:
    """The running state of a `Combine`, from the task's start if it has one.

    >>> total = Total(Combine(operation="sum", field="boxes", by="customer", pick="max"))
    >>> total.add([{"customer": "hotel", "boxes": 2}, {"customer": "school", "boxes": 3}])
    >>> total.add([{"customer": "Hotel", "boxes": 4}])
    >>> total.state, total.value()
    ({'hotel': 6, 'school': 3}, 'hotel')
    """

    def __init__(self, combine: Combine, start: Any = None, case_sensitive: bool = False) -> None:
        self._combine, self._case_sensitive = combine, case_sensitive
        empty = {} if combine.by else self._empty()
        self.state: Any = empty if start is None else deepcopy(start)
        self._spellings = {self._compared(key): key for key in self.state} if combine.by else {}

    def add(self, results: Iterable[Any]) -> None:
        """A result that is null changes nothing, and nor does one whose field or key is."""
        field, by = self._combine.field, self._combine.by
        for result in results:
            value = result[field] if field and result is not None else result
            if value is None or (by and result[by] is None):
                continue
            if by:
                key = result[by] if isinstance(result[by], str) else to_json(result[by])
                key = self._spellings.setdefault(self._compared(key), key)
                self.state[key] = self._with(self.state.get(key, self._empty()), value)
            else:
                self.state = self._with(self.state, value)

    def value(self) -> Any:
        if not self._combine.by:
            return self._ended(self.state)
        totals = {key: self._ended(state) for key, state in self.state.items()}
        if not self._combine.pick:
            return totals
        if not totals:
            raise NoTotal("no element gave a result to pick from")
        best = (max if self._combine.pick == "max" else min)(totals.values())
        leaders = [key for key, total in totals.items() if total == best]
        if len(leaders) > 1:
            raise NoTotal(f"{to_json(leaders[0])} and {to_json(leaders[1])} tie, at {to_json(best)}")
        return leaders[0]

    def _compared(self, key: str) -> str:
        return key.strip() if self._case_sensitive else key.strip().casefold()

    def _empty(self) -> Any:
        return {"sum": 0, "count": 0, "mean": {"sum": 0, "count": 0}, "join": []}.get(self._combine.operation)

    def _with(self, state: Any, value: Any) -> Any:
        match self._combine.operation:
            case "sum":
                return state + value
            case "count":
                return state + (value is not False)
            case "mean":
                return {"sum": state["sum"] + value, "count": state["count"] + 1}
            case "min":
                return value if state is None else min(state, value)
            case "max":
                return value if state is None else max(state, value)
            case "last":
                return value
            case "join":
                state += value if isinstance(value, list) else [value]
                return state

    def _ended(self, state: Any) -> Any:
        is_mean = self._combine.operation == "mean"
        if state is None or (is_mean and not state["count"]):
            raise NoTotal("no element gave a result")
        return Decimal(state["sum"]) / state["count"] if is_mean else state
