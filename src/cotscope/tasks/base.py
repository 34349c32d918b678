"""The two classes that a task derives from. Each joins a definition, its phrasing and the reading of its traces."""

from typing import Generic, TypeVar, get_args, get_origin

from cotscope.core.values import Kind
from cotscope.tasks.definition import Element, Input, State, Step
from cotscope.tasks.phrasing import Template
from cotscope.tasks.reading import FoldTraceReading, TraceReading, outside_lists, values_in

__all__ = ["Fold", "Step", "Task", "Template", "outside_lists", "values_in"]


class Task(TraceReading[Input]):
    """A kind of problem. Derive from `Fold` where the problem is one update per element."""

    def _declared(self, position: int) -> Kind:
        base = Fold if isinstance(self, Fold) else Task
        for cls in type(self).__mro__:
            for alias in vars(cls).get("__orig_bases__", ()):
                if get_origin(alias) is base and not isinstance(kind := get_args(alias)[position], TypeVar):
                    return kind
        return None


class Fold(FoldTraceReading[Element, State], Task[list[Element]], Generic[Element, State]):
    """A problem that is solved by updating a state once for each element of a list."""
