"""Run a conversation's policy in the user's own loop, as it was measured."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from cotscope.errors import UserError, at
from cotscope.messages import Message
from cotscope.models.own_client import Connection
from cotscope.protocols import Condition, parse_condition
from cotscope.protocols.loop import Chain
from cotscope.protocols.policies.policy import NoSummary
from cotscope.protocols.problem import Call, Problem
from cotscope.session import Session
from cotscope.solver.recipe_files import FrozenPrompter, RecipeFile, model_in, read_recipe, task_in
from cotscope.solver.runner import RecipeRunner
from cotscope.tasks import Item
from cotscope.tasks.transcripts import Transcript, checked_messages

_FAILURES = {
    "truncated": "the replies were cut off, even at four times the token limit. Raise max_tokens in the recipe.",
    "refused": "the model refused.",
    "unparsed": "the replies were empty, or stood for an earlier summary without repeating it.",
    "too_long": "even a small part of the transcript overflows the context, beside the summary so far.",
}


class Compactor(RecipeRunner):
    """Gives the messages to send in place of a transcript. Call it with the whole transcript before each request.

    Summaries are stored under their requests, so a conversation that grows by a turn buys at most one.

        compactor = Compactor.load("reports/recipes/my-model-support.json", client=client)
        reply = client.chat.completions.create(model="my-model", messages=compactor.compact(messages))
    """

    _prompter: FrozenPrompter
    _condition: Condition

    @classmethod
    def load(
        cls,
        recipe: str | Path,
        *,
        base_url: str | None = None,
        api_key_env: str | None = None,
        same_model: bool = False,
        function: Callable[..., object] | None = None,
        folder: str | Path = ".",
        store: bool = True,
        client: Any = None,
        headers: Mapping[str, str] | None = None,
        **limits: Any,
    ) -> Self:
        """The compactor that a recipe file describes. `function` is needed only where the policy is the user's own."""
        compactor = cls()
        with at(str(recipe)):
            file = read_recipe(Path(recipe))
            compactor._condition = _policy_in(file, function)
            compactor._prompter = FrozenPrompter(task_in(file), file)
        model = model_in(file, recipe, base_url, api_key_env, same_model)
        compactor._open(model, Connection(client, headers), folder, store, limits)
        return compactor

    def compact(self, messages: Sequence[Any]) -> list[Message]:
        """The messages to send. Raises `UserError` where summaries keep failing; no turn is ever dropped for that."""
        return self._background.submit(partial(self._shorten, _transcript(messages))).result()

    async def acompact(self, messages: Sequence[Any]) -> list[Message]:
        """The same as `compact`, for a caller on an event loop."""
        return await self._background.awaited(partial(self._shorten, _transcript(messages)))

    async def _shorten(self, transcript: Transcript, session: Session) -> list[Message]:
        kind: Any = self._condition.protocol.policy
        problem = Problem(self._prompter, Item("", transcript, None), began=time.time())
        policy = kind(problem, self._condition, awaited=("user", "tool"))
        try:
            await Chain(policy, policy.to_summarise()).work_through(session.ask_for("summary"))
        except NoSummary as failed:
            raise _no_summary(failed.call) from None
        if problem.results and problem.results[-1].reading.failure:
            raise _no_summary(problem.results[-1])
        return policy.sent


def _policy_in(file: RecipeFile, function: Callable[..., object] | None) -> Condition:
    condition = parse_condition(file.policy) if file.policy else None
    if not (condition and condition.protocol.policy and condition.protocol.ships):
        raise UserError("is no recipe for a conversation. Run it with cotscope.Solver.")
    if condition.function and not callable(function):
        raise UserError(f"was measured with {condition}, but a recipe never holds code. Pass that as function=.")
    return condition._replace(loaded=function)


def _transcript(given: Sequence[Any]) -> Transcript:
    with at("messages"):
        return Transcript(checked_messages(given), "")


def _no_summary(call: Call) -> UserError:
    chunk = call.chunk
    what = f"turns {chunk.offset + 1:,} to {chunk.offset + len(chunk.part):,}" if chunk.part else "the policy's `ask`"
    return UserError(
        f"no summary could be had for {what}: {_FAILURES[call.reading.failure or '']} Nothing was dropped, and the "
        "next call asks anew."
    )
