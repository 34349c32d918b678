"""What every policy has: the messages that it sends after any turn, and the rule for what it never shortens."""

from collections.abc import Awaitable, Callable, Iterator
from functools import cached_property

from cotscope.messages import Message
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.loop import Memory
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.protocol import Condition
from cotscope.replies import Ask, adjusted
from cotscope.tasks.transcripts import Transcript, Turn, alternating, instructions_in, last_speaker, messages_of

TRIES = 3
"""How often a summary is asked for."""


class NoSummary(Exception):
    """A call that a policy needs has failed, however often it was asked."""

    def __init__(self, call: Call) -> None:
        self.call = call


class Policy(Memory):
    """The memory of a conversation. This one keeps all of it.

    A policy sends what stays of the older turns, then whatever stands in for them, and then the recent turns whole.
    None of ours shortens an instruction, a turn that still waits for its reply, or the request that the recent turns
    are working on. `awaited` are the roles whose message the model has yet to reply to, if it is the last.
    """

    def __init__(self, problem: Problem, condition: Condition, awaited: tuple[str, ...] = ("user",)) -> None:
        super().__init__(problem)
        self.condition = condition
        self.transcript: Transcript = problem.item.input
        turns = self.transcript.turns
        self.turns_over = len(turns) - bool(turns and last_speaker(turns[-1]) in awaited)
        """How many turns have had their reply."""
        self.summaries: list[str] = []
        """Those that it has written, in order."""
        self.summarised: list[int] = []
        """How many turns each of them stands for."""

    def to_summarise(self) -> Iterator[Chunk]:
        """Yields each run of turns that a summary is to take in, once the one before it has been asked."""
        return iter(())

    def older_after(self, turns: int) -> int:
        """How many of so many turns it shortens."""
        return 0

    def what_stays_of(self, turn: Turn, number: int) -> Turn:
        """Of an older turn."""
        return instructions_in(turn)

    def stand_in_for(self, older: int) -> list[Message]:
        """What it sends between so many older turns and the recent ones."""
        return self.transcript.requests[older] if older < len(self.transcript) else []

    @cached_property
    def shortened(self) -> list[Turn]:
        """What stays of each turn, once that is an older one."""
        return [self.what_stays_of(turn, number) for number, turn in enumerate(self.transcript.turns, 1)]

    @cached_property
    def sent(self) -> list[Message]:
        """What stands for the whole transcript."""
        older, transcript = self.older_after(self.turns_over), self.transcript
        rest = [*self.shortened[:older], self.stand_in_for(older), *transcript.turns[older:]]
        return alternating([*transcript.system, *messages_of(rest)])

    def context_for(self, chunk: Chunk) -> list[Message]:
        return self.sent if chunk.final else []


async def asked_again(call: Call, ask: Ask, make: Callable[[Ask], Awaitable[Call]]) -> Call:
    """The first call that does not fail, or else the last. A reply that was cut off gets twice the room each time."""
    room = 1
    for sample in range(1, TRIES):
        if call.reading.failure in (None, "too_long"):
            break
        room *= 2 if call.reading.failure == "truncated" else 1
        call = await make(adjusted(ask, sample, more_room=room))
    return call
