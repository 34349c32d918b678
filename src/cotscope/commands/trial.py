"""A new study's first calls. They show which settings its server takes, and how much room its replies need."""

import asyncio
from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from cotscope.errors import REMOVED, Edit, UserError, at, model_in_params, naming, note
from cotscope.files import Layout, write_text
from cotscope.grading.items import Graded
from cotscope.kinds import kind_of
from cotscope.messages import user
from cotscope.models.budget import Budget, CallSize, OverBudget
from cotscope.models.faults import GaveUp
from cotscope.models.refused_settings import RefusedSetting
from cotscope.models.spending import limits_of_study, whole_study
from cotscope.params.model import Model
from cotscope.protocols.problem import Problem
from cotscope.session import Session
from cotscope.store.opening import check_pulled, own_store
from cotscope.study import Shard, Study
from cotscope.study.searches.search import searches_of
from cotscope.sweep.live.terminal import gentle_interrupt

LIMITS = ("max_tokens", "max_completion_tokens")
REASONING_ROOM, _MOST_ROOM = 32_768, 131_072
_MOST_CHANGES = 12
# A limit that is raised only in case it is needed may take this share of what is left of the cap.
_SHARE_IN_CASE = 0.25
# A model that gets the trial right is given room for inputs of this many times the length, and half as much again.
_LONGER = 4 * 1.5


class Trial(NamedTuple):
    """The first chains under one set of settings."""

    chains: list[Graded]
    budget: Budget

    @property
    def cost(self) -> float:
        """Of one chain, in dollars."""
        return self._mean(lambda call: call.reply.cost or 0)

    @property
    def reasoning_tokens(self) -> float:
        """In one chain."""
        return self._mean(lambda call: call.reply.thought_tokens)

    def _mean(self, amount: Callable[[Any], float]) -> float:
        return sum(amount(call) for chain in self.chains for call in chain.problem.calls) / max(1, len(self.chains))


class Settings:
    """A model's section of params.yaml, which takes only changes that leave what the user wrote as it is.

    The token limit that we wrote is noted in the study, since it could not be told from one of the user's.
    """

    def __init__(self, params: Any, slug: str, layout: Layout, may_rename_limit: bool = False) -> None:
        self.slug, self.section, self.changed = slug, params["models"][slug], dict[str, Any]()
        self._note, self._may_rename_limit = layout.private / f"own-token-limit-{slug}", may_rename_limit

    @property
    def limit(self) -> int | None:
        return Model(**{name: self.section[name] for name in ("name", *LIMITS) if name in self.section}).token_limit

    @property
    def is_limit_ours(self) -> bool:
        is_written = any(name in self.section for name in LIMITS)
        return not is_written or (self._note.exists() and self._note.read_text() == str(self.limit))

    def claim_limit(self) -> None:
        write_text(self._note, str(self.limit))

    def allows(self, edit: dict[str, Any]) -> bool:
        if edit.keys() <= {*LIMITS}:
            return self.is_limit_ours or (self._may_rename_limit and self.limit in edit.values())
        is_written = [name in self.section and self.section[name] != value for name, value in edit.items()]
        is_new = any(name not in self.section for name in edit)
        return is_new and not any(is_written) and REMOVED not in edit.values()

    def apply(self, edit: dict[str, Any]) -> None:
        was_ours = self.is_limit_ours
        for name, value in edit.items():
            for settings in (self.section, self.changed):
                settings.pop(name, None)
                settings.update({} if value is REMOVED else {name: value})
        if was_ours:
            self.claim_limit()

    def set_limit(self, limit: int) -> None:
        self.apply({LIMITS[LIMITS[1] in self.section]: limit})


def learn_settings(settings: Settings, saved: Callable[[], Study], chains: int, patience: float = inf) -> Trial | None:
    """Try the model, change the settings that it refuses, and raise a limit that is too low. `saved` writes params.

    Gives the last trial, or None if the cap left no room for one. Its replies are stored like any others.
    With no `chains`, as for a proposer, the model is only greeted.
    """
    trial, most, has_been_refused = None, _MOST_ROOM, False
    try:
        for _ in range(_MOST_CHANGES):
            before = settings.limit or 0
            try:
                trial = asyncio.run(_tried(saved(), settings.slug, chains, patience))
            except RefusedSetting as refusal:
                if not settings.allows(refusal.edit):
                    raise
                settings.apply(refusal.edit)
                has_been_refused = True
                most = min(most, settings.limit or most) if (settings.limit or 0) < before else most
                continue
            except (OverBudget, GaveUp):
                break
            room = min(most, _room_for(trial, before)) if settings.is_limit_ours else 0
            if room <= before:
                break
            settings.set_limit(room)
    finally:
        if settings.changed:
            saved()
            why = "The server refused a default" if has_been_refused else "Its replies need more room"
            edit = Edit(settings.changed).written(as_arguments=False)
            note(f"{why}, so params.yaml now has {edit} for {settings.slug}.")
    return trial


async def _tried(study: Study, slug: str, count: int, patience: float) -> Trial:
    model = study.params.models[slug]
    check_pulled(study.layout, slug)
    limits = limits_of_study(study.params.run, model, slug)
    limits = limits.model_copy(update={"patience": min(patience, limits.patience)})
    with own_store(study.layout, slug) as store, naming(**model_in_params(slug)), at("params.yaml"):
        async with Session(model, store, limits, study.layout.root) as session:
            with (
                whole_study(study.layout, study.params.models, slug, store, session.budget),
                gentle_interrupt(session.gate),
            ):
                if count:
                    return Trial(await _chains(study, _first_shard(study, slug, count), session), session.budget)
                await session.ask([user("Reply with the word yes.")])
                return Trial([], session.budget)


async def _chains(study: Study, shard: Shard, session: Session) -> list[Graded]:
    async def chain(problem: Problem) -> Graded:
        reading = await study.procedure(shard.cell).run(problem, session.ask_for(problem.item.id))
        return kind_of(problem.task).grade(problem, reading)

    first, *others = study.problems(shard)
    # The first goes alone, so that a refused setting costs one call.
    chains = [await chain(first)]
    results = await asyncio.gather(*map(chain, others), return_exceptions=True)
    session.gate.check()
    return [*chains, *(one for one in results if isinstance(one, Graded))]


def _first_shard(study: Study, slug: str, count: int) -> Shard:
    """Plain calls at the length that a fix must hold at, or else the study's own first items."""
    for search in searches_of(study, slug):
        length = None if search.rows else search.space([]).length
        return Shard(search.cell(search.plain, length), 0, min(count, search.rows or count))
    return study.shards(slug)[0]._replace(stop=1)


def _room_for(trial: Trial, limit: int) -> int:
    """The token limit that these replies call for, as far as the cap allows."""
    replies = [call.reply for chain in trial.chains for call in chain.problem.calls]
    is_cut_off = any(chain.outcome == "truncated" and chain.failure == "cut_off" for chain in trial.chains)
    wanted = [4 * limit * is_cut_off]
    for reply in replies:
        if reply.reasoned or (reply.failure == "truncated" and not reply.answer):
            wanted.append(REASONING_ROOM)
        if not reply.failure:
            written = (reply.completion_tokens or 0) - reply.thought_tokens
            is_faultless = all(chain.outcome == "correct" for chain in trial.chains)
            wanted.append(int(2 * reply.thought_tokens + written * (_LONGER if is_faultless else 2)))
    if max(wanted) <= limit:
        return limit
    room = 1 << (max(wanted) - 1).bit_length()
    dollars = trial.budget.left()[1] * (1 if is_cut_off else _SHARE_IN_CASE)
    while room > limit and trial.budget.worst(CallSize(replies[0].prompt_tokens or 0, room)) > dollars:
        room //= 2
    return room


def learn_if_reachable(settings: Settings, saved: Callable[[], Study]) -> None:
    """For `init`, which makes a study whether or not its server is up, and so does not wait long for it."""
    try:
        learn_settings(settings, saved, chains=1, patience=5)
    except UserError as error:
        note(f"The model could not be tried, so its settings are only the defaults. {error}")
