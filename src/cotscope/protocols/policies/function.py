"""A policy of the user's own: `async def f(messages, ask)`, which gives the messages to send."""

import inspect
from collections.abc import Iterable
from copy import deepcopy
from functools import partial
from itertools import accumulate
from typing import Any

from cotscope.errors import at
from cotscope.messages import Message, estimate_prompt_tokens, user
from cotscope.parsing.non_answers import is_refusal
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.policies.policy import NoSummary, Policy, asked_again
from cotscope.protocols.policies.running import policy_protocol
from cotscope.protocols.problem import Call
from cotscope.protocols.protocol import OWN_FUNCTION
from cotscope.replies import Ask, Reading
from cotscope.tasks.own_code import blaming
from cotscope.tasks.transcripts import Turn, alternating, checked_messages, messages_of


class OwnFunction(Policy):
    """Whatever the function makes of the turns that are over.

    Only its last result is known. For its price, it is taken to keep all until that result is shorter, and then to
    rewrite it at every turn.
    """

    _turns_kept = 0
    _copies: tuple[list[Message], list[Message]] = [], []
    """Of its result, so that one turn's prompt shares no message with the next."""

    async def start(self, ask: Ask, chunks: Iterable[Chunk]) -> None:
        system, turns = self.transcript.system, self.transcript.turns
        result = await self._result_for([*system, *messages_of(turns[: self.turns_over])], ask)
        self.sent = alternating([*result, *messages_of(turns[self.turns_over :])])
        rest = [message for message in result if message not in system]
        room, self._copies = estimate_prompt_tokens(rest), (rest, deepcopy(rest))
        self._turns_kept = sum(size <= room for size in accumulate(map(estimate_prompt_tokens, turns)))

    def older_after(self, turns: int) -> int:
        return turns if turns > self._turns_kept else 0

    def what_stays_of(self, turn: Turn, number: int) -> Turn:
        return []

    def stand_in_for(self, older: int) -> list[Message]:
        return self._copies[older % 2] if older else []

    async def _result_for(self, messages: list[Message], ask: Ask) -> list[Message]:
        function: Any = self.condition.loaded
        stops: list[Exception] = []

        async def own_ask(messages: list[Message] | str) -> str:
            sent = [user(messages)] if isinstance(messages, str) else deepcopy(checked_messages(messages))
            try:
                call = await self.problem.attempt(partial(self._whole_reply, sent), ask)
                if call.reading.failure:
                    raise NoSummary(call)
            except Exception as stop:
                stops.append(stop)
                raise
            return call.reply.prose

        try:
            with at(str(self.condition)):
                with blaming(getattr(inspect.getmodule(function), "__file__", None)):
                    result = function(deepcopy(messages), own_ask)
                    result = await result if inspect.isawaitable(result) else result
                with at("what it returns"):
                    return checked_messages(result)
        finally:
            # A cap or a missing reply is no fault of the function, and must not be swallowed by it.
            if stops:
                raise stops[0] from None

    async def _whole_reply(self, messages: list[Message], ask: Ask) -> Call:
        """A reply that is cut off, empty or a refusal is asked again, as a summary is."""

        async def once(ask: Ask) -> Call:
            reply = await ask(messages)
            failure = reply.failure or ("refused" if is_refusal(reply.prose) else None if reply.prose else "unparsed")
            call = Call("policy", messages, reply, Reading(failure=failure), None, Chunk([], final=False))
            self.problem.calls.append(call)
            return call

        return await asked_again(await once(ask), ask, once)


FUNCTION = policy_protocol(OWN_FUNCTION, OwnFunction, ships=True, words="what a function of the study's own returns")
