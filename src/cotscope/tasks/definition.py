"""What a task is, apart from any words: its inputs, its truth and their types."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, reduce
from random import Random
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar, get_type_hints

from cotscope.core.values import Kind, to_json

Input = TypeVar("Input")
Element = TypeVar("Element")
State = TypeVar("State")


class Step(NamedTuple):
    number: int
    element: Any
    before: Any
    after: Any
    run: Sequence[Any] = ()
    """All the elements of this call."""


class Definition(ABC, Generic[Input]):
    name: str
    level: str | None = None
    lengths: Sequence[int | str] = ("20-35",)
    """The cells of an experiment that names no lengths."""
    balanced: bool = False
    """Whether there are at most five answers, which are then drawn evenly."""

    @abstractmethod
    def instance(self, rng: Random, length: int) -> Input: ...

    @abstractmethod
    def truth(self, given: Input) -> Any: ...

    @cached_property
    def kind(self) -> Kind:
        """The type of the answer."""
        return get_type_hints(self.truth).get("return") or _kind_of(self.truth(self.instance(Random(0), 8)))

    @cached_property
    def input_kind(self) -> Kind:
        return self._declared(0) or _kind_of(self.instance(Random(0), 8))

    def length(self, given: Any) -> int:
        return len(given)

    def validate(self, given: Input) -> None:
        """Raise ValueError, saying why, for an input from a file that is not a problem of this task."""
        return

    def normal(self, value: Any) -> Any:
        """The form in which a value that a model wrote is compared."""
        return value

    def steps(self, given: Input) -> list[Step]:
        """The steps of a worked example."""
        return []

    @abstractmethod
    def _declared(self, position: int) -> Kind:
        """The type that a subclass gives at this position of `Task[…]` or `Fold[…]`, or None."""


class FoldDefinition(Definition[list[Element]], Generic[Element, State]):
    start: State
    alphabet: Sequence[Element] = ()
    """Every element, where they are few: then `draw` is not needed, and traces are checked for misreadings."""
    state_count: int | None = None
    """How many states there are, where they are few and errors can cancel."""

    @abstractmethod
    def step(self, state: State, element: Element) -> State: ...

    def draw(self, rng: Random) -> Element:
        if not self.alphabet:
            raise NotImplementedError("the task needs `draw` or `alphabet`")
        return rng.choice(self.alphabet)

    def answer(self, state: State) -> Any:
        return state

    def resume(self, answer: Any) -> State:
        """The state that goes on from an answer. With it, chunks are asked for answers; without, for states."""
        return answer

    def possible(self, reported: Any) -> bool:
        """Whether what a chunk reported can exist at all."""
        return True

    def instance(self, rng: Random, length: int) -> list[Element]:
        return [self.draw(rng) for _ in range(length)]

    def elements(self, given: list[Element]) -> list[Element]:
        """The input in the order in which it is worked through."""
        return given

    def fold(self, state: State, elements: Sequence[Element]) -> State:
        return reduce(self.step, elements, state)

    def start_of(self, given: list[Element]) -> State:
        return self.start

    def truth(self, given: list[Element]) -> Any:
        return self.answer(self.fold(self.start_of(given), self.elements(given)))

    def walk(self, state: State, elements: Sequence[Element]) -> list[Step]:
        steps = []
        for number, element in enumerate(elements, 1):
            steps.append(Step(number, element, state, state := self.step(state, element), elements))
        return steps

    def steps(self, given: list[Element]) -> list[Step]:
        return self.walk(self.start_of(given), self.elements(given))

    def validate(self, given: list[Element]) -> None:
        for element in given if self.alphabet else ():
            if element not in self.alphabet:
                raise ValueError(f"{to_json(element)} is not one of {', '.join(map(to_json, self.alphabet))}")

    @cached_property
    def element_kind(self) -> Kind:
        return self._declared(0) or _kind_of(self.instance(Random(0), 1)[0])

    @cached_property
    def input_kind(self) -> Kind:
        return list.__class_getitem__(self.element_kind)

    @cached_property
    def state_kind(self) -> Kind:
        return self._declared(1) or _kind_of(self.fold(self.start, self.instance(Random(0), 8)))

    @cached_property
    def kind(self) -> Kind:
        if type(self).answer is FoldDefinition.answer:
            return self.state_kind
        return get_type_hints(self.answer).get("return") or _kind_of(self.truth(self.instance(Random(0), 8)))

    @cached_property
    def carries_answer(self) -> bool:
        """Whether every chunk is asked for the same thing as the last."""
        return type(self).answer is FoldDefinition.answer or type(self).resume is not FoldDefinition.resume

    def report(self, state: State) -> Any:
        """What a chunk that ends in this state should hand on."""
        return self.answer(state) if self.carries_answer else state


def _kind_of(value: Any) -> Kind:
    if isinstance(value, list) and value:
        return list.__class_getitem__(_kind_of(value[0]))
    if isinstance(value, dict) and value:
        make: Any = TypedDict
        return make("Record", {name: _kind_of(field) for name, field in value.items()})
    return type(value)
