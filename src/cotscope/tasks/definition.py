"""What a task is, apart from any words: its inputs, its truth and their types."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property, reduce
from itertools import pairwise
from random import Random
from typing import Any, Generic, NamedTuple, Self, TypedDict, TypeVar, get_type_hints

from cotscope.parsing.values import Kind, equal_but_for_case, to_json
from cotscope.tasks.carry import Carry
from cotscope.tasks.each_form import Each
from cotscope.tasks.texts import Split

Input = TypeVar("Input")
Element = TypeVar("Element")
State = TypeVar("State")


class Item(NamedTuple):
    """One problem of a task, with all that is known of it."""

    id: str
    input: Any
    truth: Any
    start: Any = None
    """The state before the first element, where the task has states."""
    states: Sequence[Any] | None = None
    """The state after each element, where data gives them."""
    fields: Mapping[str, str] | None = None
    """The other columns of its row that the prompts name."""
    results: Sequence[Any] | None = None
    """The true result of each element, where data gives them."""


class Step(NamedTuple):
    """One update of a state, as a step template is handed it.

    >>> step = Step(number=3, element="a", before=1, after=2)
    >>> f"{step.element} -> {step.before}+1={step.after}"
    'a -> 1+1=2'
    """

    number: int
    element: Any
    before: Any
    after: Any
    run: Sequence[Any] = ()
    """All the elements of this call."""


class Definition(ABC, Generic[Input]):
    """The part of a task that needs no words.

    How a task is cut, solved and graded is up to its kind, in `cotscope.kinds`. The members that cotscope adds here
    have long names, since a user's task shares its namespace with them.
    """

    name: str
    level: str | None = None
    lengths: Sequence[int | str] = ("20-35",)
    """The cells of an experiment that names no lengths."""
    balanced: bool = False
    """Whether there are at most five answers, which are then drawn evenly."""
    state_count: int | None = None
    """How many states there are, where they are few and errors can cancel."""

    case_sensitive: bool = False
    """Whether texts that differ only in their letter case are different answers."""

    can_be_cut = False
    """Whether an input can be sent in chunks, each of which goes on from the result of the last."""
    carried_between_chunks: Carry | None = None
    """What its chunks hand on, where that is not the answer. A finishing call then follows the last chunk."""
    can_take_a_carry = False
    """Whether it says nothing of what chunks hand on, so that a search may find that out."""
    own_each: Each | None = None
    """What its file asks of each element, as another way to solve it."""
    split_into: Split | None = "lines"
    """How an input that is given as one text is cut into elements. None leaves that to the text."""
    row_field_names: Sequence[str] = ()
    """The other columns of a row that its prompts name."""
    own_column_names: Mapping[str, str] = {}
    """What its file calls the columns `input`, `truth` and `length`. A log may call them so too."""
    has_true_states = False
    """Whether the state after each element is known, so that single steps can be judged and probed."""
    has_update_rule = False
    """Whether a step can be worked out from any state, and not only from the true one."""
    has_one_instance = False
    """Whether it has just one input of each length, so that items differ only as samples do."""
    longest_length: int | None = None
    first_searched_length = 8
    diagnosed_length: int | None = None
    """The length that `cotscope diagnose` takes by default, where its usual one does not suit."""
    in_own_words = False
    """Whether the user's prompt is sent as it is, so that no prompt or worked example of ours may be."""
    items_from_data: Sequence[Item] = ()
    """Its only items, where it cannot draw any."""
    missing_features: Sequence[str] = ()
    """Sentences on what its data lacks, and what cannot be had without that."""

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

    def steps_needed(self, given: Input) -> int | None:
        """In the unit of its horizon. None where only a solution can tell."""
        return self.length(given)

    def validate(self, given: Input) -> None:
        """Raise ValueError, saying why, for an input from a file that is not a problem of this task."""
        return

    def normal(self, value: Any) -> Any:
        """The form in which a value that a model wrote is compared."""
        return value

    def is_same_value(self, one: Any, other: Any) -> bool:
        return bool(one == other) if self.case_sensitive else equal_but_for_case(one, other)

    def counts_as_right(self, value: Any, truth: Any) -> bool:
        return self.is_same_value(value, truth)

    def is_same_answer(self, one: Any, other: Any) -> bool:
        """Whether two samples' answers vote together."""
        return self.counts_as_right(one, other)

    def with_carry(self, carry: Carry | None) -> Self:
        """The same task, with chunks that hand this on. None stands for the model's own notes."""
        raise TypeError(f"{self.name} takes no carry")

    def steps(self, given: Input) -> list[Step]:
        """The steps of a worked example."""
        return []

    def steps_open_from(self, state: Any, number: int) -> list[Step]:
        """Where the steps may be taken in any order: all that could come next, each with this number."""
        return []

    def start_of(self, given: Input) -> Any:
        return None

    def item_of(self, item_id: str, given: Input) -> Item:
        return Item(item_id, given, self.truth(given), self.start_of(given))

    def in_working_order(self, given: Input) -> Any:
        """The input as it is sent, and cut into chunks."""
        return given

    def true_states_of(self, item: Item, counts: Iterable[int]) -> Mapping[int, Any]:
        """The true state after each of these numbers of elements, and after none. Empty where they are not known."""
        return {}

    def true_steps_of(self, item: Item) -> list[Step]:
        return self.steps(item.input)

    def kind_of_result(self, final: bool) -> Kind:
        """The type of what a call reports. `final` says that it works on the last chunk, or on the whole input."""
        return self.kind

    def result_from(self, state: Any, part: Any, final: bool) -> Any:
        """What a call should report that works through `part` from this state."""
        return self.truth(part)

    def result_can_exist(self, result: Any, final: bool) -> bool:
        return True

    @abstractmethod
    def _declared(self, position: int) -> Kind:
        """The type that a subclass gives at this position of `Task[…]` or `Fold[…]`, or None."""


class FoldDefinition(Definition[list[Element]], Generic[Element, State]):
    """The definition of a task that updates a state once for each element."""

    start: State
    alphabet: Sequence[Element] = ()
    """Every element, where they are few: then `draw` is not needed, and traces are checked for misreadings."""

    can_be_cut = True
    has_true_states = True
    has_update_rule = True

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
            after = self.step(state, element)
            steps.append(Step(number, element, state, after, elements))
            state = after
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

    def in_working_order(self, given: list[Element]) -> list[Element]:
        return self.elements(given)

    def true_states_of(self, item: Item, counts: Iterable[int]) -> Mapping[int, State]:
        elements, states = self.elements(item.input), {0: item.start}
        for earlier, later in pairwise(sorted({0, *counts})):
            states[later] = self.fold(states[earlier], elements[earlier:later])
        return states

    def kind_of_result(self, final: bool) -> Kind:
        return self.kind if final or self.carries_answer else self.state_kind

    def result_from(self, state: State, part: Sequence[Element], final: bool) -> Any:
        after = self.fold(state, part)
        return self.answer(after) if final else self.report(after)

    def result_can_exist(self, result: Any, final: bool) -> bool:
        # `possible` knows what a chunk reports, and a final answer may be something else.
        return (final and not self.carries_answer) or self.possible(result)


def _kind_of(value: Any) -> Kind:
    if isinstance(value, list) and value:
        return list.__class_getitem__(_kind_of(value[0]))
    if isinstance(value, dict) and value:
        make: Any = TypedDict
        return make("Record", {name: _kind_of(field) for name, field in value.items()})
    return type(value)
