"""The controls that tell other values from mere length. Both keep the turn that last states the truth."""

from functools import cached_property
from random import Random

from cotscope.messages import Message, assistant, estimate_prompt_tokens, user
from cotscope.protocols.memories.filler import UNRELATED_WORDS
from cotscope.protocols.policies.policy import Policy
from cotscope.protocols.policies.running import policy_protocol
from cotscope.tasks.transcripts import Turn
from cotscope.traces.statements import Statements

_BARE_TURN = estimate_prompt_tokens([user(""), assistant("")])


class FactOnly(Policy):
    """No other turn is sent. Where no turn states the truth word for word, all are."""

    def older_after(self, turns: int) -> int:
        return turns

    def what_stays_of(self, turn: Turn, number: int) -> Turn:
        if not self._kept or number == self._kept:
            return turn
        return [*super().what_stays_of(turn, number), *self.in_place_of(turn, number)]

    def stand_in_for(self, older: int) -> list[Message]:
        return []

    def in_place_of(self, turn: Turn, number: int) -> Turn:
        return []

    @cached_property
    def _kept(self) -> int | None:
        return Statements(self.transcript).last_turn_with(self.problem.item.truth)


class Padded(FactOnly):
    """Each other turn is replaced by as many tokens of unrelated words."""

    def in_place_of(self, turn: Turn, number: int) -> Turn:
        count = max(1, (estimate_prompt_tokens(turn) - _BARE_TURN) // 2)
        words = " ".join(Random(number).choices(UNRELATED_WORDS, k=count))
        return [user(words), assistant(words)]


FACT_ONLY = policy_protocol(
    "fact-only", FactOnly, advisable=False, words="only the turn that last states the answer: a control"
)
PADDED = policy_protocol(
    "padded",
    Padded,
    advisable=False,
    words="the turn that last states the answer, with as much unrelated text in place of the others: a control",
)
