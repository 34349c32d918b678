"""Run a conversation's policy in the user's own loop, as it was measured."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from cotscope.core.replies import Message
from cotscope.errors import UserError, at
from cotscope.models.own_client import Connection
from cotscope.protocols import Condition, parse_condition
from cotscope.protocols.loop import Chain
from cotscope.protocols.problem import Problem
from cotscope.session import Session
from cotscope.solver.recipe_files import FrozenPrompter, RecipeFile, model_in, read_recipe, task_in
from cotscope.solver.runner import RecipeRunner
from cotscope.tasks import Item
from cotscope.tasks.transcripts import Transcript, checked_messages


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
        model = model_in(file, recipe, base_url, api_key_env)
        compactor._open(model, Connection(client, headers), folder, store, limits)
        return compactor

    def compact(self, messages: Sequence[Any]) -> list[Message]:
        """A turn that still waits for its reply is kept whole, as the question was when the policy was measured."""
        return self._background.submit(partial(self._shorten, *_parted(messages))).result()

    async def acompact(self, messages: Sequence[Any]) -> list[Message]:
        """The same as `compact`, for a caller on an event loop."""
        return await self._background.awaited(partial(self._shorten, *_parted(messages)))

    async def _shorten(self, earlier: Transcript, waiting: list[Message], session: Session) -> list[Message]:
        kind: Any = self._condition.protocol.policy
        policy = kind(Problem(self._prompter, Item("", earlier, None)), self._condition)
        await Chain(policy, policy.to_summarise()).work_through(session.ask_for("summary"))
        return [*policy.sent, *waiting]


def _policy_in(file: RecipeFile, function: Callable[..., object] | None) -> Condition:
    condition = parse_condition(file.policy) if file.policy else None
    if not (condition and condition.protocol.policy and condition.protocol.ships):
        raise UserError("is no recipe for a conversation. Run it with cotscope.Solver.")
    if condition.function and not callable(function):
        raise UserError(f"was measured with {condition}, but a recipe never holds code. Pass that as function=.")
    return condition._replace(loaded=function)


def _parted(given: Sequence[Any]) -> tuple[Transcript, list[Message]]:
    """The turns that are over, and the last one if the model has yet to reply to it."""
    with at("messages"):
        whole = Transcript(checked_messages(given), "")
    if not whole.turns or whole.messages[-1]["role"] == "assistant":
        return whole, []
    waiting = whole.turns[-1]
    return Transcript(whole.messages[: -len(waiting)], ""), waiting
