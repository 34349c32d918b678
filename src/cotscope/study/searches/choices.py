"""What a finished search chose: which items it ran under which recipes.

These choices are stored beside the replies, and every later scoring starts from them. So a release that reads
replies better changes a search's estimates, but cannot lead it to other items, which would have to be bought.
"""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from pydantic import BaseModel, ValidationError

from cotscope.files import CUSTOM, digest_of
from cotscope.params.model import Model
from cotscope.parsing.values import to_json
from cotscope.scores import FixFacts, SearchFacts
from cotscope.search.each import BASELINE, BY_CODE, BY_THE_MODEL, state_control
from cotscope.search.elements import misjudged
from cotscope.search.fix import Test, surveyed
from cotscope.search.rows import result_on_rows
from cotscope.search.sequential import SequentialTest
from cotscope.search.trials import Batch, Trial
from cotscope.store.keys import key_of
from cotscope.study.replay import Replay
from cotscope.study.searches.search import Search
from cotscope.tasks import Item

# These say how a model is reached, or concern its weights. No choice depends on them.
_NOT_STEERING = {"base_url", "api_key_env", "same_model", "api", "stream", "weights", "dtype"}


class Choices(BaseModel):
    """The path of one search."""

    facts: SearchFacts
    """What it found, without the chains and the recipes' figures."""
    rounds: list[list[Batch]] = []
    open_round: list[Batch] = []
    """The round in which its budget ran out."""
    horizon: list[Batch] = []
    surveys: list[list[Batch]] = []
    """For each recipe that was run on the rows that are for choosing."""
    tests: list[Test] = []
    comparisons: dict[str, Batch] = {}
    proposals: list[str] = []
    """The keys of the proposer's replies."""

    def estimates(self, trials: Mapping[Batch, list[Trial]]) -> SearchFacts:
        """The search's facts, with the figures that these readings of its items give."""

        def of(batches: Sequence[Batch]) -> list[Trial]:
            return [trial for batch in batches for trial in trials[batch]]

        facts = self.facts.model_copy(deep=True)
        if facts.chains is not None:
            facts.chains = [trial.reported or trial.chain for trial in of(self.horizon)]
        if facts.fix:
            rule = SequentialTest(facts.fix.target, 0)
            facts.fix.surveyed = [surveyed(one[0].recipe, of(one), rule) for one in self.surveys if of(one)]
            facts.fix.tried = [test.result(of(test.batches)) for test in self.tests if of(test.batches)]
            self._compare(facts.fix, {name: trials[batch] for name, batch in self.comparisons.items() if trials[batch]})
            alone = [batch for batch in (*chain(*self.surveys), *self.comparisons.values()) if _asks_alone(batch)]
            if alone and (each := alone[-1].recipe.wording.each):
                facts.fix.misjudged = misjudged(each, of([one for one in alone if one.recipe == alone[-1].recipe]))
        return facts

    def _compare(self, facts: FixFacts, trials: dict[str, list[Trial]]) -> None:
        baseline = trials.pop(BASELINE, None)
        if not baseline:
            return
        facts.baseline = result_on_rows(self.comparisons[BASELINE].recipe, baseline, (), facts)
        if facts.margin:
            facts.target = max(0, facts.baseline.accuracy - facts.margin)
        by_code, by_the_model = trials.pop(BY_CODE, None), trials.pop(BY_THE_MODEL, None)
        if by_code and by_the_model:
            facts.state_control = state_control(by_code, by_the_model)
        facts.tried += [result_on_rows(self.comparisons[name].recipe, trials[name], baseline, facts) for name in trials]


def _asks_alone(batch: Batch) -> bool:
    recipe, each = batch.recipe, batch.recipe.wording.each
    return bool(each and not each.model_keeps_state and recipe.chunk_size == recipe.votes == 1)


def stored_choices(replay: Replay, search: Search) -> Choices | None:
    """None where this very search has not been finished before."""
    try:
        return Choices.model_validate_json(replay.store.record.choices.get(_key(replay, search), ""))
    except ValidationError:
        return None


def store_choices(replay: Replay, search: Search, choices: Choices) -> None:
    replay.store.record.add_choices(_key(replay, search), choices.model_dump_json(by_alias=True, exclude_defaults=True))


def _key(replay: Replay, search: Search) -> str:
    """Changes with all that a user can set and a search depends on, but not with the name of a slug or experiment."""
    study, design = replay.study, search.design
    params = design.params
    models = [search.settings, *([study.models[params.proposer]] if params.proposer else [])]
    files = [params.tasks[list(design.tasks).index(search.task)]]
    files += [one.function.rpartition(":")[0] for one in (*design.conditions, design.baseline) if one and one.function]
    return key_of(
        [
            study.params.seed,
            replay.requests.weights,
            list(map(_settings_of, models)),
            params.model_dump(mode="json", exclude_defaults=True, exclude={"models", "tasks", "proposer", "budget"}),
            str(search.budget),
            [_content_of(study.layout.root, name) for name in files],
            [_known_of(row) for row in search.items],
            *(["within a margin"] if search.margin else []),
        ]
    )


def _known_of(row: Item) -> list[str]:
    return [row.id, to_json([row.truth, row.states]), *([to_json(row.results)] if row.results else [])]


def _settings_of(model: Model) -> dict[str, object]:
    return model.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_STEERING) | {"name": model.public_name}


def _content_of(root: Path, name: str) -> str:
    """The hash of a file of the user's own. A built-in task stands by its name."""
    return digest_of(root / name) if Path(name).parts[0] == CUSTOM else name
