"""What became of the fact that a question asks for, and where a wrong answer stands in the transcript."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from cotscope.protocols.policies.policy import Policy
from cotscope.traces.statements import Statements, pattern_for, text_in


class Fate(NamedTuple):
    """Of a fact that a transcript states word for word. `turn` last states it, and 0 stands for the instructions."""

    turn: int
    was_sent: bool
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


def fate_of(policy: Policy) -> Fate | None:
    truth, statements = policy.problem.item.truth, Statements(policy.transcript)
    turn, pattern = statements.last_turn_with(truth), pattern_for(truth)
    if turn is None or pattern is None:
        return None
    was_sent = bool(pattern.search(text_in(policy.sent)))
    lost_by = first = None
    if policy.summaries and not was_sent:
        first = (turn - 1) // policy.condition.turns + 1
        holding = [number for number, summary in enumerate(policy.summaries, 1) if pattern.search(summary)]
        lost_by = max(first, max(holding, default=0) + 1)
    return Fate(turn, was_sent, lost_by, lost_by != first, statements.before(truth))
