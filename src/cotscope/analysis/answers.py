"""One answer for each model and task: how far it gets, why it fails, and what fixes it."""

from dataclasses import dataclass
from typing import Any

from cotscope.analysis.causes.controls import Cause, Diagnosis, controls_in
from cotscope.analysis.causes.each import shown_by_each
from cotscope.analysis.causes.explanation import Explanation, explain
from cotscope.analysis.causes.pooling import pooled
from cotscope.analysis.causes.views import ViewTest
from cotscope.analysis.failures import Failures, failures_of
from cotscope.analysis.fixes import best_of, fix_of
from cotscope.analysis.horizons import Chains, CutOff, Horizon, chains_of, from_weights
from cotscope.analysis.labels import Accuracy, accuracies_of
from cotscope.analysis.probes import Probes, probes_in
from cotscope.analysis.scores import NO_WAY_OF_WORKING, CellScores, Scores, middle
from cotscope.analysis.sources import Source, sources_of
from cotscope.analysis.today import baseline_cells, today_of
from cotscope.analysis.ways import Way
from cotscope.scores import SearchFacts, TaskFacts
from cotscope.search.survival import RightByChance
from cotscope.statistics import Gap


@dataclass
class Answer:
    """All that a study shows of one model on one task, as data."""

    model: str
    task: str
    horizon: Horizon | None
    chains: Chains | None
    """Those that the horizon is fitted to."""
    causes: list[Cause]
    view_tests: list[ViewTest]
    unexplained_gain: Diagnosis | None
    baseline: CellScores | None
    """The longest cell of what the failures, sources and causes are about, unless those are single chains."""
    failures: Failures | None
    sources: list[Source]
    """Those that were tested, whether or not they beat chance."""
    fix: Way | None
    best: Way | None
    """The best recipe that a search found, where it confirmed none."""
    accuracies: list[Accuracy]
    """For recorded replies: that of each label."""
    label_gaps: dict[tuple[str, str], Gap] | None
    """Between those labels, where there are several."""
    probes: list[Probes]
    searches: list[SearchFacts]
    task_facts: list[TaskFacts]
    """From each experiment that has the task."""
    experiments: list[str]
    truth_in_prose: int
    """How many replies are unparsed, though they end on the right answer."""
    unread: list[CellScores]
    """Its cells of plain calls, where no answer could be read in most of their replies."""
    unhelpful_chunks: CellScores | None
    """Its best cell of chunks, where chunks were tried and none is shown to beat a single chain."""
    today: Way | None
    cut_off: CutOff | None
    is_set_by_our_limit: bool
    """Whether chains are cut off at the length that matters, so that they say nothing of the model."""

    @property
    def fix_or_best(self) -> Way | None:
        return self.fix or self.best

    @property
    def has_own_baseline(self) -> bool:
        """Whether the user has named a baseline other than one plain call."""
        return bool(self.baseline and not self.baseline.parsed.protocol.plain)

    @property
    def is_today_at_another_length(self) -> bool:
        """Whether today's figures are of longer or shorter items than the fix's, so that the two do not compare."""
        way = self.fix_or_best
        if not (way and self.today) or way.mean_length or way.gap:
            return False
        return self.today.length != way.length

    @property
    def about_task(self) -> TaskFacts:
        return self.task_facts[0]

    @property
    def faultless(self) -> bool:
        """Whether single chains are shown to reach the target at the longest length, so that nothing needs a cause."""
        fix = self.fix
        if self.has_own_baseline:
            return not self.failures
        return bool(fix and fix.meets_target and fix.is_one_call and not self.causes)


def answers_of(scores: Scores, diagnoses: list[Diagnosis]) -> list[Answer]:
    """`diagnoses` are those of every experiment."""
    about = scores.about
    probes = probes_in(scores.probes.assign(pool=scores.probes["experiment"].map(scores.pool_of)), apart_by="pool")
    parts: list[Any] = [*about.cells, *about.searches, *probes]
    places = sorted(
        dict.fromkeys((one.model, one.task) for one in parts), key=lambda at: list(about.models).index(at[0])
    )
    return [_answer(scores, *place, _about(place, probes), diagnoses) for place in places]


def _answer(scores: Scores, model: str, task: str, probes: list[Probes], diagnoses: list[Diagnosis]) -> Answer:
    about, place = scores.about, (model, task)
    searches = _about(place, about.searches)
    single = chains_of(scores, model, task)
    usable = [chains.with_lengths() if about.is_log else chains.within_the_limit() for chains in single]
    fitted = ((chains.horizon(), chains) for chains in usable)
    horizon, chains = next((pair for pair in fitted if pair[0]), (None, None))
    whole = single[usable.index(chains)] if chains else next(iter(single), None)
    cut_off = whole.cut_off() if whole and not about.is_log else None
    if _matters(cut_off, searches) and not (horizon and not horizon.over):
        horizon, chains = None, None
    horizon = horizon or next(filter(None, (from_weights(one) for one in probes if not one.sampled)), None)
    # An experiment's own controls lead, so that the answer shows the very gaps that its evidence does.
    own = [
        one for one in diagnoses if one.base.place[:2] == place and one.base.parsed.template not in NO_WAY_OF_WORKING
    ]
    controls = sorted(own, key=lambda one: (-middle(one.base.length), -one.base.n))
    across_lengths = [
        one for pool in pooled(scores, model, task) for one in controls_in(pool) if one.base.facts.is_pooled
    ]
    controls += sorted(across_lengths, key=lambda one: -one.base.n)
    baseline = whole.within_the_limit() if whole and cut_off and not _matters(cut_off, searches) else whole
    named = baseline_cells(scores, model, task)
    if named:
        template, layout, _ = scores.setting_of(named[0])
        baseline = Chains(template, layout, [chain for cell in named for chain in cell.chains()], RightByChance())
        controls.sort(key=lambda one: one.base.parsed.template != template)
    baseline_layout = baseline.layout if baseline else None
    controls.sort(key=lambda one: one.base.facts.layout != baseline_layout)
    searched = {search.experiment for search in searches}
    fix = fix_of(scores, model, task, searches)
    own_baseline = (scores.experiment_of(named[0]), named[0]) if named else None
    explanation = explain(controls, probes, own_baseline, list(shown_by_each(searches)))
    best = None if fix else best_of(scores, model, task, searches)
    is_set_by_our_limit = _matters(cut_off, searches) and not chains
    if best and best.is_one_call and is_set_by_our_limit:
        # Our own token limit cut its calls off, so its figures say nothing of it.
        best = None
    length = next((one.length for one in (fix, best) if one), None)
    unread = _mostly_unread(scores.cells_of(model, task))
    if not all(cell.facts.has_our_prompt for cell in unread):
        horizon, explanation = None, Explanation([], explanation.view_tests, None)
    return Answer(
        model,
        task,
        horizon,
        chains,
        *explanation,
        named[0] if named else None,
        failures_of(baseline) if baseline else None,
        sources_of([chain.slip for chain in baseline.chains if chain.slip]) if baseline else [],
        fix,
        best,
        *accuracies_of(scores, model, task),
        probes,
        searches,
        [one.tasks[task] for one in about.experiments.values() if task in one.tasks],
        [one.name for one in scores.experiments if one.name in searched or _about(place, [*one.cells, *one.probes])],
        sum(cell.truth_in_prose for cell in _about(place, about.cells)),
        unread,
        None if fix and not fix.is_one_call else _unhelpful_chunks(own),
        today_of(scores, model, task, length, baseline_layout),
        cut_off,
        is_set_by_our_limit,
    )


def _matters(cut_off: CutOff | None, searches: list[SearchFacts]) -> bool:
    """A search for the horizon goes beyond the length that a fix is wanted for."""
    return bool(cut_off and all(cut_off.length <= search.fix.length for search in searches if search.fix))


def _mostly_unread(cells: list[CellScores]) -> list[CellScores]:
    plain = [cell for cell in cells if cell.facts.is_recorded or cell.parsed.protocol.plain]
    plain = [cell for cell in plain if cell.parsed.template not in NO_WAY_OF_WORKING]
    return plain if sum(cell.facts.unread for cell in plain) > sum(cell.replies for cell in plain) / 2 else []


def _unhelpful_chunks(controls: list[Diagnosis]) -> CellScores | None:
    tried = [one for one in controls if "delta_sui" in one.gaps]
    if any(one.gaps["delta_sui"].significant and one.gaps["delta_sui"].value > 0 for one in tried):
        return None
    return max((one.cells["ssq"] for one in tried), key=lambda cell: cell.accuracy.value, default=None)


def _about(place: tuple[str, str], parts: list[Any]) -> list[Any]:
    """Those that are about this model and task."""
    return [one for one in parts if (one.model, one.task) == place]
