"""How a task is put into words: its question, its values, and what each step writes down."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

from cotscope.messages import Message
from cotscope.parsing.values import to_json
from cotscope.tasks.answer_format import RESULT_MARKER
from cotscope.tasks.definition import Definition, Element, FoldDefinition, Input, Item, State, Step


class Template(NamedTuple):
    """What each step writes down: as the prompt says it, and as a worked example shows it.

    >>> template = Template("the count so far", line=lambda step: f"count {step.after}")
    >>> template.line(Step(number=1, element="a", before=0, after=1))
    'count 1'
    """

    writes: str
    line: Callable[[Step], str | None] | None = None
    closing: Callable[[Any], str] | None = None
    reconstructed: bool = False
    numbered: bool = True


class Phrasing(Definition[Input]):
    """The words of a task."""

    question: str
    """The instruction that opens every prompt."""
    asks: str = "the answer"
    """Completes "where X is …"."""
    answer_format_words = RESULT_MARKER
    """Where a reply must hold its answer, for a message that says it does not."""
    example_lengths: Sequence[int] = (3, 2, 4, 1, 5)
    templates: Mapping[str, Template] = {}
    length_unit = "element"
    step_unit = "step"
    """What its lengths, and its horizon, are counted in."""
    own_prompt_texts: Mapping[str, str] = {}
    """Those of our prompts that it words differently."""
    own_slot_names: Sequence[str] = ()
    """The placeholders that `own_slot` fills in."""

    def show(self, value: Any) -> str:
        """A state or an answer as prompts write it."""
        return str(value) if type(value) in (bool, int) else to_json(value)

    def inline(self, given: Input) -> str:
        return to_json(given)

    def in_brief(self, given: Input) -> str:
        """An input as a report shows it."""
        return to_json(given)

    def present(self, given: Input) -> str:
        return f"Input: {self.inline(given)}"

    def show_start(self, state: Any) -> str | None:
        """The state that a call starts from, or None where the task has no states."""
        return None

    def laid_out_for(self, state: Any, part: Any, numbered: bool) -> str:
        """The last lines of a prompt."""
        return self.present(part)

    def own_prompt(self, prompts: Mapping[str, str], part: Any, final: bool) -> str:
        """For a task in its own words: the prompt for this part, with its placeholders still in it."""
        return self.question

    def own_slot(self, name: str, state: Any, part: Any, item: Item | None) -> str:
        raise KeyError(name)

    def as_sent(self, messages: list[Message], part: Any, final: bool, item: Item) -> list[Message]:
        """The messages of a call as they go to the model. The last is the prompt for this part."""
        return messages

    def role_of_call(self, part: Any, final: bool) -> str | None:
        """The name for a call that does not work through steps towards the task's own kind of result."""
        return None

    def request_fields_for(self, final: bool) -> Mapping[str, Any] | None:
        """What a request holds besides the messages and the model's settings."""
        return None


class FoldPhrasing(FoldDefinition[Element, State], Phrasing[list[Element]]):
    """The words of a task that updates a state once for each element."""

    asks = "the final state"
    state_name: str = "state"

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "answer" in vars(cls) and cls.asks == FoldPhrasing.asks:
            cls.asks = Phrasing.asks

    def show_state(self, state: State) -> str:
        return self.show(state)

    def show_start(self, state: State) -> str | None:
        return self.show_state(state)

    def show_element(self, element: Element) -> str:
        return element if isinstance(element, str) else to_json(element)

    def laid_out_for(self, state: State, part: Sequence[Element], numbered: bool) -> str:
        return self.layout(state, part, numbered=numbered)

    def layout(self, state: State, elements: Sequence[Element], numbered: bool) -> str:
        """The last lines of a prompt. Small models need the elements numbered as the worked examples are."""
        lines = (f"{number}. {self.show_element(element)}" for number, element in enumerate(elements, 1))
        body = "\n".join(lines) if numbered else f"List: {self.inline(list(elements))}"
        return f"Start {self.state_name}: {self.show_state(state)}\n{body}"
