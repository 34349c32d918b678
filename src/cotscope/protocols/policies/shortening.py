"""The policies that make no call of their own."""

from functools import cached_property

from cotscope.core.replies import Message
from cotscope.protocols.policies.policy import Policy, policy_protocol
from cotscope.tasks.transcripts import Turn, messages_of

_LEFT_OUT = "(This result is left out.)"


class Window(Policy):
    """The last K turns."""

    def sent_after(self, turns: int) -> list[Message]:
        return messages_of(self.transcript.turns[max(0, turns - self.condition.turns) : turns])


class Trim(Policy):
    """All turns, with a short note in place of the tool results before the last K."""

    def sent_after(self, turns: int) -> list[Message]:
        older = max(0, turns - self.condition.turns)
        return messages_of([*self._trimmed[:older], *self.transcript.turns[older:turns]])

    @cached_property
    def _trimmed(self) -> list[Turn]:
        return [
            [message | {"content": _LEFT_OUT} if message["role"] == "tool" else message for message in turn]
            for turn in self.transcript.turns
        ]


WHOLE = policy_protocol("whole", Policy, plain=True, ships=True, words="the whole transcript")
WINDOW = policy_protocol("window-K", Window, ships=True, words="the last K turns of the transcript")
TRIM = policy_protocol("trim-K", Trim, ships=True, words="all turns, without the tool results before the last K")
