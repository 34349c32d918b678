"""A conversation as a task: a recorded transcript, a question about it, and its answer."""

from collections.abc import Mapping
from random import Random
from typing import Any

from cotscope.errors import UserError
from cotscope.messages import Message, content_of
from cotscope.parsing.values import Kind
from cotscope.replies import Reading, Reply
from cotscope.tasks.base import Task
from cotscope.tasks.definition import Item
from cotscope.tasks.handing_on import checked_state
from cotscope.tasks.items import sample_item
from cotscope.tasks.own_answers import OwnAnswers
from cotscope.tasks.transcripts import Transcript, alternating, as_lines, as_parts, messages_of

NO_SUMMARY = "(none yet)"
_MARK_THE_ANSWER = "End your reply with {Result: X}, where X is the answer alone."


class Conversation(OwnAnswers, Task[Transcript]):
    """A transcript is replayed, never continued. A chunk is some turns to summarise; the last call is the question."""

    question = "Answer a question at the end of a conversation."
    length_unit = step_unit = "turn"
    own_slot_names = ("summary", "messages", "question")

    def inline(self, given: Transcript) -> str:
        return as_lines(given.messages)

    def in_brief(self, given: Transcript) -> str:
        return content_of(given.question_message)

    def own_prompt(self, prompts: Mapping[str, str], part: Any, final: bool) -> str:
        return "{{ question }}" if final else prompts["compact"]

    def own_slot(self, name: str, state: Any, part: Any, item: Item | None) -> str:
        if name == "question":
            question = content_of(part.question_message)
            return "\n\n".join([question, *self._added_to(question)])
        return state if name == "summary" else as_lines(messages_of(part))

    def request_fields_for(self, final: bool) -> Mapping[str, Any] | None:
        return (self.request or None) if final else None

    def role_of_call(self, part: Any, final: bool) -> str | None:
        return None if final else "compact"

    def reading_of(self, reply: Reply, state: Any, part: Any, final: bool) -> Reading:
        if final or reply.failure:
            return super().reading_of(reply, state, part, final)
        return checked_state(reply.prose, state, start=None, part=as_lines(messages_of(part)))

    def as_sent(self, messages: list[Message], part: Any, final: bool, item: Item) -> list[Message]:
        """A question that is more than text goes as the message that it was."""
        if final and not isinstance(part.question, str):
            added = [piece for text in self._added_to(content_of(part.question)) for piece in as_parts(text)]
            messages = [*messages[:-1], part.question | {"content": [*as_parts(part.question["content"]), *added]}]
        return alternating(messages)

    def _added_to(self, question: str) -> list[str]:
        """A question goes word for word, unless nothing would say where the reply holds its answer."""
        return [] if self.answer_format.keys or "result:" in question.lower() else [_MARK_THE_ANSWER]


class RecordedConversations(Conversation):
    """Conversations whose transcripts are rows of a file."""

    def __init__(self, name: str, kind: Kind) -> None:
        self.name, self.kind = name, kind

    def instance(self, rng: Random, length: int) -> Transcript:
        """Only the rows' own lengths exist."""
        return sample_item(self, "", length).input

    def truth(self, given: Transcript) -> Any:
        raise UserError(f"{self.name} knows the answers to its own rows only.")
