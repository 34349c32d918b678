"""The policies that make no call of their own."""

from cotscope.messages import Message
from cotscope.protocols.policies.policy import Policy
from cotscope.protocols.policies.running import policy_protocol
from cotscope.tasks.transcripts import Turn

_LEFT_OUT = "(This result is left out.)"


class Window(Policy):
    """The last K turns."""

    def older_after(self, turns: int) -> int:
        return max(0, turns - self.condition.turns)


class Trim(Window):
    """All turns, with a short note in place of the tool results before the last K."""

    def what_stays_of(self, turn: Turn, number: int) -> Turn:
        return [message | {"content": _LEFT_OUT} if message["role"] == "tool" else message for message in turn]

    def stand_in_for(self, older: int) -> list[Message]:
        return []


WHOLE = policy_protocol("whole", Policy, plain=True, ships=True, words="the whole transcript")
WINDOW = policy_protocol("window-K", Window, ships=True, words="the last K turns of the transcript")
TRIM = policy_protocol("trim-K", Trim, ships=True, words="all turns, without the tool results before the last K")
