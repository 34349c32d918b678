"""Planted patterns in which steps go wrong are found, and those that only go with them are not."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from cotscope.analysis.patterns import lookalikes_in, stale_values_in
from cotscope.analysis.probes import Probes
from cotscope.measurements import PARTS, Chances, MeasuredStep, Measurement
from cotscope.params.sections import Span
from cotscope.probes.passes import whole_pass
from cotscope.protocols.problem import Problem
from cotscope.report.words.sources import misled_by_lookalikes
from cotscope.scoring.probes import PROBES, measured_rows
from cotscope.tasks import built_in
from cotscope.tasks.items import draw_item
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.traces.writing import tracer_for

LENGTH, VIEWS = 40, ("full", "mask-states", "mask-placebo")


def pass_of(name, template, index):
    task = built_in(name)
    item = draw_item(task, 0, Span(min=LENGTH, max=LENGTH), index)
    return whole_pass(Problem(Prompter(task, task.templates[template]), item), "full")


@cache
def steps_of(name, template):
    sure = Chances(right=1, wrong=0)
    steps = [
        MeasuredStep(position=position, read=sure, update=sure, attention=[[0] * 5 + [PARTS // 4]])
        for position in range(1, LENGTH + 1)
    ]
    labels = {"model": "m", "task": name, "lengths": "40", "template": template, "layout": "flat", "method": "weights"}
    passes = [pass_of(name, template, index) for index in range(16)]
    rows = [labels | row for one in passes for row in measured_rows(one, Measurement(steps=steps))]
    return pd.DataFrame(rows, columns=PROBES.names)


def probes_with(steps, part, errors):
    views = [steps.assign(view=view, **{part: 1 - wrong, f"{part}_wrong": wrong}) for view, wrong in errors.items()]
    return Probes(pd.concat(views))


def noise(steps, rng):
    """Of each step, and of each item."""
    return 0.05 * rng.random(len(steps)) + np.repeat(0.05 * rng.random(16), LENGTH)


def with_stale_values(harm, seed):
    rng, steps = np.random.default_rng(seed), steps_of("counters", "bare")
    steps = steps.assign(epsilon=0.005 * steps["position"] + 0.1 * rng.random(len(steps)))
    errors = {view: noise(steps, rng) + harm(steps) * (view != "mask-states") for view in VIEWS}
    return stale_values_in(probes_with(steps, "update", errors))


def test_each_step_knows_how_far_back_its_value_is_and_how_many_older_ones_there_are():
    names = [step.element.split()[0] for step in pass_of("counters", "bare", 0).steps]
    for at, row in steps_of("counters", "bare")[:LENGTH].iterrows():
        earlier = [place for place in range(at) if names[place] == names[at]]
        assert (row["stale_values"], row["distance"]) == (len(earlier[1:]), at - max(earlier, default=-1))
    assert set(steps_of("counters", "whole")["distance"]) == {1}
    assert set(steps_of("counters", "bare")["epsilon"]) == {0.25}


def test_a_dose_is_measured_at_its_size():
    found = [with_stale_values(lambda steps: 0.01 * steps["stale_values"], seed).dose for seed in range(20)]
    assert all(one.significant for one in found)
    assert sum(one.low <= 0.01 <= one.high for one in found) >= 18


def test_harm_that_grows_with_the_distance_is_no_dose_and_attention_that_grows_with_the_position_predicts_nothing():
    far = [with_stale_values(lambda steps: 0.02 * steps["distance"], seed) for seed in range(40)]
    late = [with_stale_values(lambda steps: 0.01 * steps["position"], seed) for seed in range(40)]
    assert sum(one.dose.significant for one in far) <= 4
    assert sum(one.attention.significant for one in late) <= 4


def test_attention_that_harms_is_found():
    found = with_stale_values(lambda steps: steps["epsilon"], seed=0).attention
    assert (found.significant, found.value) == (True, pytest.approx(0.028, abs=0.005))


def test_the_share_that_the_mask_removes_has_an_interval_that_holds():
    found = [with_stale_values(lambda steps: 0.15, seed).removed for seed in range(40)]
    assert sum(one.low <= 0.15 / 0.2 <= one.high for one in found) >= 36
    assert max(one.high - one.low for one in found) < 0.2


@pytest.mark.parametrize("harm", [0, 0.1])
def test_lookalikes_are_told_from_late_steps(harm):
    steps, found = steps_of("count", "correct"), []
    for seed in range(20):
        errors = noise(steps, np.random.default_rng(seed)) + 0.01 * steps["position"] + harm * steps["lookalike"]
        found.append(lookalikes_in(probes_with(steps, "read", {"full": errors})).gap)
    assert sum(one.low <= harm <= one.high for one in found) >= 18
    assert max(one.high - one.low for one in found) < 0.05
    assert bool(misled_by_lookalikes([probes_with(steps, "read", {"full": errors})])) == bool(harm)


@pytest.mark.parametrize(
    ("name", "template", "recalls"),
    [("counters", "recall", True), ("counters", "bare", False), ("counters", "whole", False)],
)
def test_only_a_line_that_repeats_the_old_value_has_a_recall(name, template, recalls):
    tracer = tracer_for(built_in(name), built_in(name).templates[template])
    assert {tracer.recalls(step) for step in tracer.samples} == {recalls}
