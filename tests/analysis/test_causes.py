"""Scripted models with a cause planted within one call, through the real probes, their scoring and the rules."""

from functools import cache
from itertools import islice

import numpy as np
import pandas as pd
import pytest

from cotscope.analysis.causes.explanation import explain
from cotscope.analysis.probes import probes_in
from cotscope.messages import assistant
from cotscope.params.sections import TEXT_VIEWS, Probe, Span
from cotscope.probes.questions import judged, questions
from cotscope.protocols.problem import Problem
from cotscope.replies import Reply
from cotscope.report.words.probes import probe_notes
from cotscope.scoring.probes import PROBES, replied_rows
from cotscope.tasks import built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter
from tests.support.probed import PLANTED, stepper

LABELS = {"model": "m", "task": "count", "lengths": "100", "template": "correct", "layout": "flat"}


@cache
def asked():
    task = built_in("count")
    prompter = Prompter(task, task.templates["correct"])
    items = [draw_item(task, 0, Span(min=100, max=100), index) for index in range(400)]
    problems = [Problem(prompter, item) for item in items]
    return [(problem, list(questions(problem, Probe(), TEXT_VIEWS, prefill=True))) for problem in problems]


def causes_of(behave, items=400):
    rows = []
    for problem, its in asked()[:items]:
        texts = [behave({"messages": [*one.messages, assistant(one.options.prefill)]}) for one in its]
        probed = [judged(problem, one, Reply(text=text)) for one, text in zip(its, texts, strict=True)]
        rows += [LABELS | {"method": "prefill"} | row for row in replied_rows(problem, probed)]
    return explain([], probes_in(pd.DataFrame(rows, columns=PROBES.names), apart_by="model"))


def first_cause(name, seed):
    return next((cause.cause for cause in causes_of(stepper(**PLANTED[name], seed=seed))[0]), None)


@pytest.mark.lengthy
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_cause_is_named_first(name):
    assert len(list(islice((seed for seed in range(3) if first_cause(name, seed) == name), 2))) == 2


@pytest.mark.slow
@pytest.mark.parametrize("name", PLANTED)
def test_a_planted_cause_is_named_first_in_19_of_20_seeds(name):
    named = sum(first_cause(name, seed) == name for seed in range(20))
    print(f"{name}: {named} of 20")
    assert named >= 19


@pytest.mark.lengthy
def test_the_effect_and_the_share_are_those_planted():
    """10% of steps are misread in a flat list, and 10% of updates are wrong: 19% of steps, and 10% once numbered."""
    planted = stepper(lambda seen: 0.1 * (not seen.numbered), lambda _: 0.1)
    cause = causes_of(planted)[0][0]
    assert cause.cause == "lost_place"
    assert cause.size.low < 0.1 < cause.size.high < cause.size.low + 0.03
    assert cause.share == pytest.approx(0.1 / 0.19, abs=0.07)


def frame(errors, method="prefill"):
    """`errors[view]` holds the chances of a wrong update, with a row for each item and a column for each position."""
    parts = []
    for view, wrong in errors.items():
        items, positions = np.indices(wrong.shape).reshape(2, -1)
        columns = {"view": view, "item_id": items, "position": 20 * positions + 10, "read": 1.0, "read_wrong": 0.0}
        parts.append(pd.DataFrame(columns | {"update": 1 - wrong.ravel(), "update_wrong": wrong.ravel()}))
    rows = pd.concat(parts, ignore_index=True).assign(
        **LABELS, method=method, length=100, status="scored", reasoned=False, recall=np.nan, recall_wrong=np.nan
    )
    return probes_in(rows, apart_by="model")


def names(settings):
    return [cause.cause for cause in explain([], settings)[0]]


@pytest.mark.parametrize(
    "runs", [pytest.param(60, marks=pytest.mark.lengthy), pytest.param(1000, marks=pytest.mark.slow)]
)
def test_with_no_effect_a_mechanism_is_seldom_claimed(runs):
    """Items differ in difficulty, and errors grow with the position under every view."""
    rng, claimed = np.random.default_rng(0), 0
    for _ in range(runs):
        chance = rng.beta(0.5, 15, (400, 1)) * np.linspace(0.5, 1.5, 5)
        claimed += bool(
            set(names(frame({view: 1.0 * (rng.random((400, 5)) < chance) for view in TEXT_VIEWS}))) - {"step_errors"}
        )
    print(f"{claimed} of {runs}")
    assert claimed <= 0.05 * runs


def rates(items=400, **by_view):
    rng = np.random.default_rng(1)
    return {view.replace("_", "-"): 1.0 * (rng.random((items, 5)) < rate) for view, rate in by_view.items()}


def test_a_view_that_only_beats_a_harmful_one_names_no_cause_and_the_harm_is_told():
    settings = frame(rates(full=0.05, blank=0.3, recent=0.05))
    causes, tests, _ = explain([], settings)
    notes = probe_notes(settings, tests)
    assert [cause.cause for cause in causes] == ["step_errors"]
    assert any("(the view blank) does harm" in note for note in notes)


@pytest.mark.parametrize(("placebo", "named"), [(0.1, True), (0.02, False)])
def test_a_mask_must_beat_its_placebo(placebo, named):
    errors = rates(full=0.1, mask_states=0.02, mask_placebo=placebo)
    assert ("interference" in names(frame(errors, "weights"))) == named


def test_a_view_that_looks_better_only_because_its_hard_steps_are_unscored_names_no_cause():
    errors = rates(full=0.1, blank=0.1)
    errors["blank"][errors["blank"] == 1] = np.nan
    assert "interference" not in names(frame(errors))


@pytest.mark.parametrize("errors", [rates(full=0.2), rates(10, full=0.3, blank=0.05), rates(full=0.0, blank=0.0)])
def test_step_errors_is_not_what_is_left_when_nothing_could_be_seen(errors):
    assert "step_errors" not in names(frame(errors))
