"""What a chunk hands on, where that is not the answer: a start, a chunk's prompt and a finishing prompt."""

from collections.abc import Collection
from decimal import Decimal
from typing import Any, NamedTuple

from pydantic import JsonValue

from cotscope.errors import UserError, at
from cotscope.params.fields import Section, validate
from cotscope.parsing.json_answers import last_at_path
from cotscope.parsing.values import Kind, from_json, to_json
from cotscope.replies import Reading, Reply
from cotscope.tasks.answer_format import BY_MARKER, AnswerFormat
from cotscope.tasks.handing_on import checked_state, notes_in
from cotscope.tasks.wording import check_own_prompt, fill

NOTES = "notes"
_NO_NOTES = "(none yet: this is the first part)"
_KEEP_NOTES = """\
The task below is about a long list, which you are shown one part at a time. Do not answer it yet.

<task>
{task}
</task>

Your notes on the earlier parts:
{{{{ state }}}}

The next part:
{{{{ list }}}}

Bring your notes up to date. They must hold all that the answer needs from this part and the earlier ones, such as \
running totals, since you will not see those parts again. Keep them short, and put them between <notes> and </notes>."""
_LIST_FOLLOWS = "(the list)"
_NOTES_FOR_THE_LIST = "(You have read the list in parts. These are your notes on all of it.)\n{{ state }}"


class Finishing(list[Any]):
    """The part of the call that turns the last state into the answer. It has no elements."""


class CarryKeys(Section):
    """The key `carry` of a task file."""

    start: JsonValue
    prompt: str
    answer: AnswerFormat = BY_MARKER
    finish: str
    may_drop_keys: bool = False


class Carry(NamedTuple):
    """A carry. `start_json` is its first state, and without an `answer` the state is the model's own notes."""

    name: str
    start_json: str
    prompt: str
    answer: AnswerFormat | None
    finish: str
    may_drop_keys: bool = False
    """Whether a record may lose a key that an earlier chunk added."""

    @property
    def start(self) -> Any:
        return from_json(self.start_json)

    @property
    def kind(self) -> Kind:
        """A state must be what the start is: a record, a list, a number, a truth value or text."""
        kinds: dict[type, Kind] = {int: Decimal, type(None): Any}
        return kinds.get(type(self.start), type(self.start))

    def shown(self, state: Any) -> str:
        return to_json(state) if self.answer else state

    def reading_of(self, reply: Reply, earlier: Any, part: str) -> Reading:
        """The state that a chunk's reply hands on, if it passes the check."""
        if reply.failure:
            return Reading(failure=reply.failure)
        state = self.answer.read(reply.text, self.kind) if self.answer else notes_in(reply.prose)
        if state == earlier and self._goes_on_to_another(reply, state):
            return Reading(failure="unparsed")
        return checked_state(state, earlier, self.start, self.may_drop_keys, part)

    def _goes_on_to_another(self, reply: Reply, state: Any) -> bool:
        """Whether it only quotes the state in the form asked for, and then writes the new one without that form."""
        last = last_at_path(reply.answer, []) if isinstance(state, dict) else None
        return isinstance(last, dict) and last.keys() >= state.keys() > set() and last != state


def notes_for(prompt: str) -> Carry:
    """The model keeps its own summary. The finishing call is the user's prompt, with the notes in the list's place."""

    def with_list(text: str) -> str:
        return fill(prompt, lambda name: text if name.lower() == "list" else f"{{{{ {name} }}}}")

    keep = _KEEP_NOTES.format(task=with_list(_LIST_FOLLOWS).strip())
    return Carry(NOTES, to_json(_NO_NOTES), keep, None, with_list(_NOTES_FOR_THE_LIST))


def carry_of(keys: Any, names: Collection[str], name: str = "carry") -> Carry:
    """A carry from a task file or a proposal. Its prompts may hold these `names` besides the list and the state."""
    if not isinstance(keys, dict):
        raise UserError("must be `notes`, or have the keys start, prompt, answer and finish under it.")
    spec = validate(CarryKeys, keys)
    with at("prompt"):
        check_own_prompt(spec.prompt, needed=("list", "state"), allowed=names)
    with at("finish"):
        check_own_prompt(spec.finish, needed=("state",), allowed=names)
    if spec.answer.tool:
        raise UserError("only the finishing call is sent the task's tools. Use `json` or `regex`.", at="answer.tool")
    return Carry(name, to_json(spec.start), spec.prompt, spec.answer, spec.finish, spec.may_drop_keys)
