"""Compaction: the first paper's remedy, as agents use it."""

from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property

from cotscope.messages import Message, assistant, user
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.policies.policy import Policy, asked_again
from cotscope.protocols.policies.running import policy_protocol
from cotscope.protocols.problem import Call
from cotscope.replies import Ask, Reading
from cotscope.tasks.conversations import NO_SUMMARY
from cotscope.tasks.transcripts import Turn, as_texts, messages_of

_HEADING, _TAKEN_IN = "A summary of our conversation so far:", "Understood."
# The policy fails once this many summaries in a row have.
_MOST_MISSED = 3
# If a request with this few characters of the transcript overflows, the context has no room for the summary itself.
_SHORTEST_PART = 200


class Compact(Policy):
    """A summary, rewritten every K turns from the last summary and those turns, and then the turns since.

    Where no summary can be had, its turns stay as they are, and the next summary takes them in.
    """

    def to_summarise(self) -> Iterator[Chunk]:
        size = self.condition.turns
        for number, end in enumerate(range(size, self.turns_over + 1, size), 1):
            start = self.older_after(end)
            yield Chunk(self.transcript.turns[start:end], number, start, final=False)

    def state_for(self, chunk: Chunk) -> str | None:
        if chunk.final:
            return None
        return self.summaries[-1] if self.summaries else NO_SUMMARY

    async def update(self, ask: Ask, call: Call) -> Call:
        chunk, earlier = call.chunk, call.state
        if chunk.final:
            return call
        call = await self._mended(ask, call)
        is_latest = chunk.offset + len(chunk.part) + self.condition.turns > self.turns_over
        if call.reading.failure and is_latest and self.problem.began:
            call = await self.problem.attempt(lambda again: self._summary(again, earlier, chunk), ask)
        call = call._replace(chunk=chunk)
        if not call.reading.failure:
            self.summaries.append(call.reading.value)
            self.summarised.append(chunk.offset + len(chunk.part))
        elif len(chunk.part) < _MOST_MISSED * self.condition.turns:
            return call._replace(reading=Reading(earlier))
        return call

    def older_after(self, turns: int) -> int:
        count = bisect_right(self.summarised, turns)
        return self.summarised[count - 1] if count else 0

    def stand_in_for(self, older: int) -> list[Message]:
        return [*self._as_turns.get(older, []), *super().stand_in_for(older)]

    @cached_property
    def _as_turns(self) -> dict[int, Turn]:
        """Many chat templates take a system message only at the start, so a summary is the user's."""
        return {
            turns: [user(f"{_HEADING}\n{summary}"), assistant(_TAKEN_IN)]
            for turns, summary in zip(self.summarised, self.summaries, strict=True)
        }

    async def _summary(self, ask: Ask, earlier: str, chunk: Chunk) -> Call:
        return await self._mended(ask, await self.problem.solve(ask, earlier, chunk))

    async def _mended(self, ask: Ask, call: Call) -> Call:
        """Ask again for a summary that has failed. Turns that overflow the context are taken in half by half."""
        state, chunk = call.state, call.chunk
        call = await asked_again(call, ask, lambda again: self.problem.solve(again, state, chunk))
        for half in _halves(chunk.part) if call.reading.failure == "too_long" else ():
            call = await self._summary(ask, state, chunk._replace(part=[half]))
            if call.reading.failure:
                break
            state = call.reading.value
        return call


def _halves(turns: list[Turn]) -> list[Turn]:
    """The messages in two runs, as text. A single message is cut between two words, unless it is short."""
    texts = list(as_texts(messages_of(turns)))
    if len(texts) > 1:
        return [texts[: len(texts) // 2], texts[len(texts) // 2 :]]
    text = texts[0]["content"]
    if len(text) < _SHORTEST_PART:
        return []
    middle = len(text) // 2
    breaks = (text.rfind(sign, middle // 2, middle) + 1 for sign in ("\n", ". ", " "))
    cut = next(filter(None, breaks), middle)
    return [[texts[0] | {"content": part}] for part in (text[:cut], text[cut:])]


COMPACT = policy_protocol(
    "compact-K", Compact, ships=True, words="a summary that is rewritten every K turns, and the turns since"
)
