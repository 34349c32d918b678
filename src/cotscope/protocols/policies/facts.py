"""What became of the fact that a question asks for, and where a wrong answer stands in the transcript."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, NamedTuple

from cotscope.protocols.policies.policy import Policy
from cotscope.traces.statements import Statements, may_say_otherwise, pattern_for, text_in


class FactHistory(NamedTuple):
    """What became of a fact that a transcript states word for word. `turn` last states it; 0 is the instructions."""

    turn: int
    was_sent: bool | None
    """None where it was not sent word for word, but a summary may hold it in other words."""
    lost_by: int | None
    """The summary that lost it, counted from 1, if one did."""
    had_been_kept: bool
    """Whether an earlier summary had held it since that turn."""
    earlier: list[str]
    """The transcript's turns up to the fact."""

    def turn_with(self, answer: Any) -> int | None:
        """The last turn before the fact that states this answer."""
        pattern = pattern_for(answer)
        turns = reversed(range(len(self.earlier))) if pattern else ()
        return next((turn for turn in turns if pattern and pattern.search(self.earlier[turn])), None)

    def chance_of_stating(self, answers: Sequence[Any]) -> float:
        """How often other items' wrong answers occur before the fact. Half a hit keeps that above 0."""
        return (sum(self.turn_with(answer) is not None for answer in answers) + 0.5) / (len(answers) + 1)


def history_of_fact(policy: Policy) -> FactHistory | None:
    truth, statements = policy.problem.item.truth, Statements(policy.transcript)
    turn, pattern = statements.last_turn_with(truth), pattern_for(truth)
    if turn is None or pattern is None:
        return None
    was_sent: bool | None = bool(pattern.search(text_in(policy.sent)))
    written = [call.reply.prose for call in policy.problem.calls if not call.chunk.final]
    if not was_sent and written and may_say_otherwise(policy.summaries[-1] if policy.summaries else written[-1], truth):
        was_sent = None
    lost_by = first = None
    if policy.summaries and was_sent is False:
        first = bisect_left(policy.summarised, turn) + 1
        holding = [number for number, summary in enumerate(policy.summaries, 1) if pattern.search(summary)]
        lost_by = max(first, max(holding, default=0) + 1)
    return FactHistory(turn, was_sent, lost_by, lost_by != first, statements.before(truth))
