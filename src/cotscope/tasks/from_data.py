"""A task from data: the user's own prompt and answer format, and rows that hold the truth. It runs no code."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from random import Random
from typing import Any, Self, cast

from cotscope.errors import UserError
from cotscope.parsing.values import Kind, to_json
from cotscope.replies import Reading, Reply
from cotscope.tasks.base import Fold, Step
from cotscope.tasks.carry import Carry, Finishing, notes_for
from cotscope.tasks.definition import Item
from cotscope.tasks.items import sample_item
from cotscope.tasks.own_answers import OwnAnswers
from cotscope.tasks.texts import Split, joined
from cotscope.tasks.wording import placeholders

_NO_STATES = (
    "The data has no states column, so there are no first wrong steps, no oracle-N and no probes: "
    "they need the true state after each element."
)
_NO_START = (
    "The task has neither {{ start }} in its prompt nor a `carry`, so only a search cuts its input into chunks. "
    "Put a `carry` into its file to run chunks and their controls. `carry: notes` needs no design."
)


class UnknownState(LookupError):
    """Data gives the states of its own rows, and no rule that leads from one state to the next."""


class RowInput(list[str]):
    """The elements of a row, with its fields, and its length where that is not the number of elements."""

    fields: Mapping[str, str] | None = None
    length: int | None = None
    start: Any = None
    """Where a log states it."""
    truth: Any = None
    """Where a log has a row that the task's data has not."""


class DataTask(OwnAnswers, Fold[str, Any]):
    """A task whose items are rows of a file. The model's own answer starts the next chunk, unless it has a carry.

    `columns` are those of the input and the start, and `start` is the one that all rows share, if they do.
    """

    asks = "the answer"
    has_update_rule = False
    split_into: Split | None = None

    def __init__(
        self, name: str, kind: Kind, prompt: str, columns: Mapping[str, str], start: Any, fields: Sequence[str] = ()
    ) -> None:
        self.name = name
        self.question = prompt
        self.own_prompt_texts = {"system": ""}
        self.columns = columns
        self.start = start
        self.kind = self.state_kind = kind
        self.own_slot_names = self.row_field_names = tuple(fields)
        self.has_start = self.can_be_cut = "start" in map(str.lower, placeholders(prompt))
        self.can_take_a_carry = not self.has_start
        self.take_rows([])

    def with_carry(self, carry: Carry | None) -> Self:
        carrying = copy(self)
        carrying.carried_between_chunks = carry or notes_for(self.question)
        carrying.can_be_cut, carrying.can_take_a_carry = True, False
        carrying.own_slot_names = (*self.row_field_names, "state", "start")
        carrying.missing_features = [sentence for sentence in self.missing_features if sentence != _NO_START]
        return carrying

    def take_rows(self, rows: list[Item]) -> None:
        self.items_from_data = rows
        self.has_true_states = bool(rows) and rows[0].states is not None
        features = {_NO_STATES: self.has_true_states, _NO_START: self.can_be_cut}
        self.missing_features = [sentence for sentence, present in features.items() if not present]
        self._rows_by_input: dict[tuple[str, ...], list[Item]] = defaultdict(list)
        for row in rows:
            self._rows_by_input[*row.input].append(row)

    def item_of(self, item_id: str, given: list[str]) -> Item:
        fields, start = getattr(given, "fields", None), getattr(given, "start", None)
        alike = self._rows_by_input.get(tuple(given), [])
        rows = [row for row in alike if fields in (None, row.fields) and start in (None, row.start)]
        if getattr(given, "truth", None) is not None and not rows:
            start = self.start if start is None else start
            return Item(item_id, given, cast(RowInput, given).truth, start, fields=fields)
        if len({to_json([row.start, row.truth]) for row in rows}) != 1:
            raise UserError(f"must be that of one row of {self.name}'s data, but {len(rows)} rows have it.", at="input")
        return rows[0]._replace(id=item_id)

    def length(self, given: list[str]) -> int:
        return getattr(given, "length", None) or len(given)

    def in_working_order(self, given: list[str]) -> list[str]:
        return list(given)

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

    def kind_of_result(self, final: bool) -> Kind:
        carry = self.carried_between_chunks
        return carry.kind if carry and not final else self.kind

    def result_from(self, state: Any, part: Sequence[str], final: bool) -> Any:
        raise UnknownState(state)

    def agree(self, written: Any, expected: Any) -> bool:
        return self.counts_as_right(written, expected)

    def own_prompt(self, prompts: Mapping[str, str], part: Any, final: bool) -> str:
        """The user's prompt for the whole input, and a carry's for a chunk or for the finishing call."""
        carry = self.carried_between_chunks
        if carry and not final:
            return carry.prompt
        return carry.finish if carry and isinstance(part, Finishing) else self.question

    def own_slot(self, name: str, state: Any, part: Any, item: Item | None) -> str:
        carry, row = self.carried_between_chunks, item or self.items_from_data[0]
        if carry and name == "state":
            return carry.shown(state)
        return self.show(row.start) if name == "start" else (row.fields or {})[name]

    def role_of_call(self, part: Any, final: bool) -> str | None:
        if self.carried_between_chunks and (isinstance(part, Finishing) or not final):
            return "finish" if final else "carry"
        return None

    def request_fields_for(self, final: bool) -> Mapping[str, Any] | None:
        return (self.request or None) if final or not self.carried_between_chunks else None

    def inline(self, given: list[str]) -> str:
        return joined(given)

    def layout(self, state: Any, elements: Sequence[str], numbered: bool) -> str:
        if not numbered:
            return joined(elements)
        return "\n".join(f"{number}. {element}" for number, element in enumerate(elements, 1))

    def reading_of(self, reply: Reply, state: Any, part: Any, final: bool) -> Reading:
        carry = self.carried_between_chunks
        if carry and not final:
            return carry.reading_of(reply, state, self.inline(part))
        return super().reading_of(reply, state, part, final)
