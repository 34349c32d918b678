"""Compaction: the first paper's remedy, as agents use it."""

from cotscope.core.replies import Ask, Message, user
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.policies.policy import Policy, policy_protocol
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.protocol import Condition
from cotscope.tasks.conversations import NO_SUMMARY
from cotscope.tasks.transcripts import messages_of

_HEADING = "A summary of our conversation so far:"


class Compact(Policy):
    """A summary, rewritten every K turns from the last summary and those turns, and then the turns since."""

    def __init__(self, problem: Problem, condition: Condition) -> None:
        super().__init__(problem, condition)
        # Many chat templates take a system message only at the start, so a summary is the user's.
        self._as_messages: list[Message] = []

    def to_summarise(self) -> list[Chunk]:
        turns, size = self.transcript.turns, self.condition.turns
        starts = range(0, len(turns) - size + 1, size)
        return [Chunk(turns[start : start + size], number, start, False) for number, start in enumerate(starts, 1)]

    def state_for(self, chunk: Chunk) -> str | None:
        if chunk.final:
            return None
        return self.summaries[-1] if self.summaries else NO_SUMMARY

    async def update(self, ask: Ask, call: Call) -> Call:
        if not call.chunk.final:
            self.summaries.append(call.reading.value)
            self._as_messages.append(user(f"{_HEADING}\n{call.reading.value}"))
        return call

    def sent_after(self, turns: int) -> list[Message]:
        count = turns // self.condition.turns
        since = messages_of(self.transcript.turns[count * self.condition.turns : turns])
        return [self._as_messages[count - 1], *since] if count else since


COMPACT = policy_protocol(
    "compact-K", Compact, ships=True, words="a summary that is rewritten every K turns, and the turns since"
)
