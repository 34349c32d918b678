"""What a task is."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property, reduce
from random import Random
from typing import Any, Generic, NamedTuple, TypedDict, TypeVar, get_args, get_origin, get_type_hints

from cotscope.literals import literals
from cotscope.values import Kind, NotOfKind, coerce, shape_of, to_json

Input = TypeVar("Input")
Element = TypeVar("Element")
State = TypeVar("State")

_SCALAR = {
    "number": re.compile(r"(?<![\w.])-?\d{1,60}(?:\.\d+)?(?!\w)|(?<=\d-)\d{1,60}(?!\w)"),
    "truth": re.compile(r"\b(?:true|false)\b", re.IGNORECASE),
    "text": re.compile(r'(?<=")[^",]+(?=")'),
}
_MODULUS = re.compile(r"(?:\bmod(?:ulo)?|%)\s*\d+")
_SIGN = re.compile("[:=>→|]")
_LIST = re.compile(r"\[[^\[\]]*\]")


class Step(NamedTuple):
    number: int
    element: Any
    before: Any
    after: Any
    run: Sequence[Any] = ()
    """All the elements of this call."""


class Template(NamedTuple):
    """What each step writes down: as the prompt says it, and as a worked example shows it."""

    writes: str
    line: Callable[[Step], str | None] | None = None
    closing: Callable[[Any], str] | None = None
    reconstructed: bool = False


class Task(ABC, Generic[Input]):
    """A kind of problem. Derive from `Fold` where the problem is one update per element."""

    name: str
    question: str
    """The instruction that opens every prompt."""
    asks: str = "the answer"
    """Completes "where X is …"."""
    level: str | None = None
    lengths: Sequence[int | str] = ("20-35",)
    """The cells of an experiment that names no lengths."""
    example_lengths: Sequence[int] = (3, 2, 4, 1, 5)
    balanced: bool = False
    """Whether there are at most five answers, which are then drawn evenly."""
    templates: Mapping[str, Template] = {}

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
        return self._declared(Task, 0) or _kind_of(self.instance(Random(0), 8))

    def length(self, given: Any) -> int:
        return len(given)

    def validate(self, given: Input) -> None:
        """Raise ValueError, saying why, for an input from a file that is not a problem of this task."""
        return

    def show(self, value: Any) -> str:
        """A state or an answer as prompts write it."""
        return str(value) if isinstance(value, bool) else to_json(value)

    def inline(self, given: Input) -> str:
        return to_json(given)

    def present(self, given: Input) -> str:
        return f"Input: {self.inline(given)}"

    def normal(self, value: Any) -> Any:
        """The form in which a value that a model wrote is compared."""
        return value

    def steps(self, given: Input) -> list[Step]:
        """The steps of a worked example."""
        return []

    def tracked(self, given: Input, lines: Sequence[str]) -> int:
        """At how many steps these lines of a trace write a running state. Folds need not say."""
        return 0

    def _declared(self, base: type, position: int) -> Kind:
        for cls in type(self).__mro__:
            for alias in vars(cls).get("__orig_bases__", ()):
                if get_origin(alias) is base and not isinstance(kind := get_args(alias)[position], TypeVar):
                    return kind
        return None


class Fold(Task[list[Element]], Generic[Element, State]):
    """A problem that is solved by updating a state once for each element of a list."""

    start: State
    asks = "the final state"
    state_name: str = "state"
    alphabet: Sequence[Element] = ()
    """Every element, where they are few: then `draw` is not needed, and traces are checked for misreadings."""
    state_count: int | None = None
    """How many states there are, where they are few and errors can cancel."""

    @abstractmethod
    def step(self, state: State, element: Element) -> State: ...

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "answer" in vars(cls) and cls.asks == Fold.asks:
            cls.asks = Task.asks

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

    def truth(self, given: list[Element]) -> Any:
        return self.answer(self.fold(self.start, self.elements(given)))

    def walk(self, state: State, elements: Sequence[Element]) -> list[Step]:
        steps = []
        for number, element in enumerate(elements, 1):
            steps.append(Step(number, element, state, state := self.step(state, element), elements))
        return steps

    def steps(self, given: list[Element]) -> list[Step]:
        return self.walk(self.start, self.elements(given))

    def validate(self, given: list[Element]) -> None:
        for element in given if self.alphabet else ():
            if element not in self.alphabet:
                raise ValueError(f"{to_json(element)} is not one of {', '.join(map(to_json, self.alphabet))}")

    @cached_property
    def element_kind(self) -> Kind:
        return self._declared(Fold, 0) or _kind_of(self.instance(Random(0), 1)[0])

    @cached_property
    def input_kind(self) -> Kind:
        return list.__class_getitem__(self.element_kind)

    @cached_property
    def state_kind(self) -> Kind:
        return self._declared(Fold, 1) or _kind_of(self.fold(self.start, self.instance(Random(0), 8)))

    @cached_property
    def kind(self) -> Kind:
        if type(self).answer is Fold.answer:
            return self.state_kind
        return get_type_hints(self.answer).get("return") or _kind_of(self.truth(self.instance(Random(0), 8)))

    @cached_property
    def carries_answer(self) -> bool:
        """Whether every chunk is asked for the same thing as the last."""
        return type(self).answer is Fold.answer or type(self).resume is not Fold.resume

    def report(self, state: State) -> Any:
        """What a chunk that ends in this state should hand on."""
        return self.answer(state) if self.carries_answer else state

    def show_state(self, state: State) -> str:
        return self.show(state)

    def show_element(self, element: Element) -> str:
        return element if isinstance(element, str) else to_json(element)

    def layout(self, state: State, elements: Sequence[Element], numbered: bool) -> str:
        """The last lines of a prompt. Small models need the elements numbered as the worked examples are."""
        lines = (f"{number}. {self.show_element(element)}" for number, element in enumerate(elements, 1))
        body = "\n".join(lines) if numbered else f"List: {self.inline(list(elements))}"
        return f"Start {self.state_name}: {self.show_state(state)}\n{body}"

    def read_states(self, line: str) -> list[State]:
        """Whatever could be a state in one step of a trace, in the order written."""
        return [self.normal(state) for state in values_in(line, self.state_kind)]

    def read_element(self, line: str) -> Element | None:
        """The element that one step of a trace says it is working on."""
        if self.alphabet:
            match = self._spelled.search(outside_lists(line).lower())
            return self.spellings[match[0]] if match else None
        found = values_in(line, self.element_kind)
        alike = shape_of(self.element_kind) == shape_of(self.state_kind) != "record"
        return found[0] if len(found) > alike else None

    @cached_property
    def spellings(self) -> Mapping[str, Element]:
        return {self.show_element(element).lower(): element for element in self.alphabet}

    @cached_property
    def _spelled(self) -> re.Pattern[str]:
        words = sorted(self.spellings, key=len, reverse=True)
        return re.compile(rf"(?<!\w)(?:{'|'.join(map(re.escape, words))})(?!\w)")

    def agree(self, written: State, expected: State) -> bool:
        return written == expected

    def routes(self, elements: Sequence[Element]) -> Iterator[tuple[Sequence[Element], Callable[[Any, Any], Any]]]:
        """The sound ways to work through these elements, as an order and an update."""
        yield elements, self.step


def values_in(line: str, kind: Kind) -> list[Any]:
    """Every value of a kind in one step of a trace."""
    shape = shape_of(kind)
    found: list[Any]
    if shape in _SCALAR:
        found = _SCALAR[shape].findall(_MODULUS.sub("", line))
    else:
        found = list(literals(line))
        *before, bare = _SIGN.split(line.rstrip(" .|\r"))
        if not found and shape == "list" and before and "," in bare:
            found = [[word.strip() for word in bare.split(",")]]
    values = []
    for data in found:
        with suppress(NotOfKind):
            values.append(coerce(data, kind))
    return values


def outside_lists(line: str) -> str:
    return _LIST.sub("", line)


def _kind_of(value: Any) -> Kind:
    if isinstance(value, list) and value:
        return list.__class_getitem__(_kind_of(value[0]))
    if isinstance(value, dict) and value:
        make: Any = TypedDict
        return make("Record", {name: _kind_of(field) for name, field in value.items()})
    return type(value)
