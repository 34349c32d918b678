"""The two classes that a task derives from. Each joins a definition, its phrasing and the reading of its traces."""

from typing import Generic, TypeVar, get_args, get_origin

from cotscope.parsing.values import Kind
from cotscope.tasks.definition import Element, Input, State, Step
from cotscope.tasks.phrasing import Template
from cotscope.tasks.reading import FoldTraceReading, TraceReading, outside_lists, values_in

__all__ = ["Fold", "Step", "Task", "Template", "outside_lists", "values_in"]


class Task(TraceReading[Input]):
    """A kind of problem. Derive from `Fold` where the problem is one update per element.

    >>> class Largest(Task[list[int]]):
    ...     name = "largest"
    ...     question = "Which number of the list is the largest?"
    ...
    ...     def instance(self, rng, length):
    ...         return [rng.randrange(1000) for _ in range(length)]
    ...
    ...     def truth(self, numbers):
    ...         return max(numbers)
    >>> Largest().truth([4, 31, 9])
    31
    """

    def _declared(self, position: int) -> Kind:
        base = Fold if isinstance(self, Fold) else Task
        for cls in type(self).__mro__:
            for alias in vars(cls).get("__orig_bases__", ()):
                if get_origin(alias) is base and not isinstance(get_args(alias)[position], TypeVar):
                    return get_args(alias)[position]
        return None


class Fold(FoldTraceReading[Element, State], Task[list[Element]], Generic[Element, State]):
    """A problem that is solved by updating a state once for each element of a list.

    >>> class Lift(Fold[str, int]):
    ...     name = "lift"
    ...     question = "On which floor does the lift end?"
    ...     start = 0
    ...     alphabet = ("up", "down")
    ...
    ...     def step(self, floor, move):
    ...         return floor + 1 if move == "up" else floor - 1
    >>> Lift().truth(["up", "up", "down"])
    1
    """
