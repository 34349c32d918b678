"""A task from data, as it is asked for one result for each element."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any

from cotscope.errors import UserError
from cotscope.messages import Message, user
from cotscope.parsing.values import Kind, NotOfKind, coerce, to_json
from cotscope.replies import Reading, Reply
from cotscope.tasks.carry import Finishing
from cotscope.tasks.definition import Item
from cotscope.tasks.each.combining import Total
from cotscope.tasks.each.lines import last_line_of, result_alone, results_in
from cotscope.tasks.each.results import Results, data_in
from cotscope.tasks.each.wording import SO_FAR, example_turns, instructions_for, is_alone, laid_out
from cotscope.tasks.each_form import Each
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.wording import fill


class EachTask(DataTask):
    """The same rows as `task` has. A call's value is a list with a result, or a `Doubt`, for each of its elements."""

    def __init__(self, task: DataTask, each: Each) -> None:
        vars(self).update(vars(task))
        self.each = each
        self.results = Results(each, self.decimal_mark, self.case_sensitive)
        self.can_be_cut, self.can_take_a_carry, self.has_true_states = True, False, False
        self.carried_between_chunks = None
        self.own_slot_names = (*self.row_field_names, "state", "start")

    def total_from(self, start: Any) -> Total:
        if self.each.combine is None:
            raise TypeError(f"{self.name} combines nothing")
        return Total(self.each.combine, start, self.case_sensitive)

    def answer_from(self, total: Any) -> Any:
        """What code has combined, in the type of the truths where it fits that."""
        with suppress(NotOfKind):
            return coerce(total, self.kind)
        return total

    def true_states_of(self, item: Item, counts: Iterable[int]) -> Mapping[int, Any]:
        return {}

    def kind_of_result(self, final: bool) -> Kind:
        return Any

    def own_prompt(self, prompts: Mapping[str, str], part: Any, final: bool) -> str:
        return (self.each.finish or "") if isinstance(part, Finishing) else "{{ list }}"

    def own_slot(self, name: str, state: Any, part: Any, item: Item | None) -> str:
        return self.show(state) if name == "state" else super().own_slot(name, state, part, item)

    def layout(self, state: Any, elements: Sequence[str], numbered: bool) -> str:
        return laid_out(self.each, elements, state)

    def as_sent(self, messages: list[Message], part: Any, final: bool, item: Item) -> list[Message]:
        """The instruction stands once, in the first turn, so that a server can cache it with the examples."""
        if isinstance(part, Finishing):
            return messages
        alone, instructions = is_alone(self.each, part), instructions_for(self.each)
        prompt = fill(self.each.prompt, lambda name: self.own_slot(name.lower(), None, part, item))
        first, *rest = [*example_turns(self.each, alone), messages[-1]]
        opening = f"{prompt}\n\n{instructions.one if alone else instructions.several}\n\n{first['content']}"
        return [*messages[:-1], user(opening), *rest]

    def role_of_call(self, part: Any, final: bool) -> str | None:
        return "finish" if isinstance(part, Finishing) else "each"

    def request_fields_for(self, final: bool) -> Mapping[str, Any] | None:
        return (self.request or None) if final else None

    def reading_of(self, reply: Reply, state: Any, part: Any, final: bool) -> Reading:
        if isinstance(part, Finishing):
            return super().reading_of(reply, state, part, final=True)
        if self.each.model_keeps_state:
            return self._last_state_in(reply)
        if len(part) == 1:
            return Reading([result_alone(reply, part[0], self.results)])
        return Reading(results_in(reply, part, self.results, self.each.echo))

    def _last_state_in(self, reply: Reply) -> Reading:
        if reply.failure:
            return Reading(failure=reply.failure)
        _, marked, text = last_line_of(reply).rpartition(SO_FAR)
        try:
            state = self._state_in(text.strip())
        except NotOfKind:
            state = None
        return Reading(state) if marked and state is not None else Reading(failure="unparsed")

    def _state_in(self, text: str) -> Any:
        if not isinstance(self.total_from(None).state, dict):
            return self.results.scalar(text, Decimal)
        return coerce(data_in(text), dict[str, Decimal])


class ElementRows(EachTask):
    """A task whose rows are elements, each with a truth of its own: labelling, grading or extraction."""

    length_unit = step_unit = "row"

    def __init__(self, task: DataTask, each: Each) -> None:
        super().__init__(task, each)
        self.own_each = each
        self.missing_features = []


def with_each(task: DataTask, each: Each) -> EachTask:
    return EachTask(task, each) if each.combine else ElementRows(task, each)


def check_total(task: EachTask, item: Item) -> None:
    """Refuse a row whose true results do not combine into its truth. No model could then be right on it."""
    total = task.total_from(item.start)
    total.add(item.results or ())
    try:
        found = task.answer_from(total.value())
    except ValueError as error:
        raise UserError(f"its true results give no answer, since {error}. Remove the row.") from None
    if not (task.each.finish or task.counts_as_right(found, item.truth)):
        raise UserError(
            f"`each.combine` makes {to_json(found)[:60]} of its true results, but its truth is "
            f"{to_json(item.truth)[:60]}. Correct one of them, or allow for rounding with `tolerance`."
        )
