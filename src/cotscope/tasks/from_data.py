"""A task from data: the user's own prompt and answer format, and rows that hold the truth. It runs no code."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any

from cotscope.core.values import Kind, to_json
from cotscope.errors import UserError
from cotscope.tasks.answer_format import AnswerFormat
from cotscope.tasks.base import Fold, Step
from cotscope.tasks.definition import Item
from cotscope.tasks.items import sample_item
from cotscope.tasks.prompts.wording import placeholders

_NO_STATES = (
    "The data has no states column, so there are no first wrong steps, no oracle-N and no probes: "
    "they need the true state after each element."
)
_NO_START = "The prompt has no {{ start }}, so the input cannot be cut into chunks."


class UnknownState(LookupError):
    """Data gives the states of its own rows, and no rule that leads from one state to the next."""


class DataTask(Fold[str, Any]):
    """A task whose items are rows of a file. The model's own answer starts the next chunk.

    `columns` are those of the input and the start, and `start` is the one that all rows share, if they do.
    """

    asks = "the answer"
    has_update_rule = False
    in_own_words = True
    decimal_mark: str | None = None
    """`point` or `comma`, where the task's file says how its rows write numbers."""

    def __init__(
        self, name: str, kind: Kind, prompt: str, answer_format: AnswerFormat, columns: Mapping[str, str], start: Any
    ) -> None:
        self.name = name
        self.question = prompt
        self.system = ""
        self.answer_format = answer_format
        if answer_format.json_path:
            self.answer_format_words = f'a JSON object with "{answer_format.json_path}"'
        elif answer_format.regex:
            self.answer_format_words = f"the pattern {answer_format.regex}"
        self.columns = columns
        self.start = start
        self.kind = self.state_kind = kind
        self.can_be_cut = "start" in placeholders(prompt)
        self.take_rows([])

    def take_rows(self, rows: list[Item]) -> None:
        self.items_from_data = rows
        self.has_true_states = bool(rows) and rows[0].states is not None
        features = {_NO_STATES: self.has_true_states, _NO_START: self.can_be_cut}
        self.missing_features = [sentence for sentence, present in features.items() if not present]
        self._rows_by_input: dict[tuple[str, ...], list[Item]] = defaultdict(list)
        for row in rows:
            self._rows_by_input[*row.input].append(row)

    def item_of(self, item_id: str, given: list[str]) -> Item:
        rows = self._rows_by_input.get(tuple(given), [])
        if len({to_json([row.start, row.truth]) for row in rows}) != 1:
            raise UserError(f"must be that of one row of {self.name}'s data, but {len(rows)} rows have it.", at="input")
        return rows[0]._replace(id=item_id)

    def truth(self, given: list[str]) -> Any:
        return self.item_of("", given).truth

    def start_of(self, given: list[str]) -> Any:
        return self.item_of("", given).start

    def true_states_of(self, item: Item, counts: Iterable[int]) -> Mapping[int, Any]:
        return {} if item.states is None else dict(enumerate([item.start, *item.states]))

    def true_steps_of(self, item: Item) -> list[Step]:
        after = item.states or []
        changes = zip(item.input, [item.start, *after], after, strict=False)
        return [Step(number, *change, item.input) for number, change in enumerate(changes, 1)]

    def step(self, state: Any, element: str) -> Any:
        raise UnknownState(element)

    def instance(self, rng: Random, length: int) -> list[str]:
        """Only the rows' own lengths exist."""
        return sample_item(self, "", length).input

    def show(self, value: Any) -> str:
        return value if isinstance(value, str) else to_json(value)

    def inline(self, given: list[str]) -> str:
        return "\n".join(given)

    def layout(self, state: Any, elements: Sequence[str], numbered: bool) -> str:
        if not numbered:
            return "\n".join(elements)
        return "\n".join(f"{number}. {element}" for number, element in enumerate(elements, 1))

    def result_in(self, text: str, kind: Kind) -> Any:
        return self.answer_format.read(text, kind)
