"""A policy of the user's own: `async def f(messages, ask)`, which gives the messages to send."""

import inspect
from collections.abc import Iterable
from copy import deepcopy
from functools import cached_property
from typing import Any

from cotscope.core.replies import Ask, Message, Reading, estimate_prompt_tokens, user
from cotscope.errors import at
from cotscope.protocols.chunks import Chunk
from cotscope.protocols.policies.policy import Policy, policy_protocol
from cotscope.protocols.problem import Call
from cotscope.protocols.protocol import OWN_FUNCTION
from cotscope.tasks.loading.own_code import blaming
from cotscope.tasks.transcripts import checked_messages


class ReplyText(str):
    """What a policy's `ask` gives: the reply's text, which may also be taken as `.text`."""

    @property
    def text(self) -> str:
        return str(self)


class OwnFunction(Policy):
    """Whatever the function makes of the whole transcript."""

    async def start(self, ask: Ask, chunks: Iterable[Chunk]) -> None:
        function: Any = self.condition.loaded
        stops: list[Exception] = []

        async def own_ask(messages: list[Message] | str) -> ReplyText:
            sent = [user(messages)] if isinstance(messages, str) else deepcopy(checked_messages(messages))
            try:
                reply = await ask(sent)
            except Exception as stop:
                stops.append(stop)
                raise
            self.problem.calls.append(Call("policy", sent, reply, Reading(), None, Chunk([], final=False)))
            return ReplyText(reply.answer)

        try:
            with at(str(self.condition)):
                with blaming(getattr(inspect.getmodule(function), "__file__", None)):
                    result = function(deepcopy(self.transcript.messages), own_ask)
                    result = await result if inspect.isawaitable(result) else result
                with at("what it returns"):
                    self.sent = checked_messages(result)
        finally:
            # A cap or a missing reply is no fault of the function, and must not be swallowed by it.
            if stops:
                raise stops[0] from None

    def sent_after(self, turns: int) -> list[Message]:
        """Only its last result is known. It is taken to keep all until that is shorter, and then to rewrite it."""
        if turns <= self._turns_kept:
            return super().sent_after(turns)
        return self._rewritten[turns % 2]

    @cached_property
    def _rewritten(self) -> tuple[list[Message], list[Message]]:
        """Two copies, so that one turn's prompt shares no message with the next."""
        rest = [message for message in self.sent if message not in self.transcript.system]
        return rest, deepcopy(rest)

    @cached_property
    def _turns_kept(self) -> int:
        room = estimate_prompt_tokens(self._rewritten[0])
        for count, turn in enumerate(self.transcript.turns):
            room -= estimate_prompt_tokens(turn)
            if room < 0:
                return count
        return len(self.transcript)


FUNCTION = policy_protocol(OWN_FUNCTION, OwnFunction, ships=True, words="what a function of the study's own returns")
