"""Traces in a template's own wording, and lines that write one field of a record."""

from random import Random

import pytest

from cotscope import Fold, Template
from cotscope.kinds.loading import task_of
from cotscope.params.sections import StepTemplate
from cotscope.probes.views import Histories
from cotscope.tasks import built_in
from cotscope.tasks.prompts.templates import templates_of
from cotscope.traces.in_template import template_reader
from cotscope.traces.writing import Trace, tracer_for
from tests.support.tasks import WITH_ONE_INPUT


class Shelf(Fold[str, dict[str, int]]):
    name, question = "shelf", "What is on the shelf?"
    start = {"nuts": 5, "bolts": 20}
    alphabet = ("buy nuts", "sell nuts", "buy bolts", "sell bolts")

    def step(self, stock, event):
        action, good = event.split()
        return stock | {good: stock[good] + (2 if action == "buy" else -1)}


ONE_FIELD = StepTemplate(writes="it", line="{{ element }}, so {{ changed.name }} = {{ changed.after }}")
SHELF, COUNTERS = Shelf(), built_in("counters")
CASES = [(task, templates_of(task)["correct"]) for task in map(built_in, WITH_ONE_INPUT) if isinstance(task, Fold)]
CASES += [(COUNTERS, COUNTERS.templates[name]) for name in ("bare", "recall")]
CASES += [(SHELF, templates_of(SHELF, {"one": ONE_FIELD})["one"])]


@pytest.mark.parametrize(("task", "template"), CASES, ids=lambda one: getattr(one, "name", ""))
def test_every_wrong_step_is_marked_and_no_right_one(task, template):
    tracer, reader = tracer_for(task, template), template_reader(task, template)
    for seed in range(15):
        rng = Random(seed)
        steps = task.steps(task.instance(rng, rng.randint(1, 12)))
        lines, at = [f"{step.number}. {tracer.text(step)}" for step in steps], rng.randrange(len(steps))
        assert reader.read(task.start, steps[0].run, "\n".join(lines), cut_off=False).step is None
        lines[at] = f"{at + 1}. {tracer.text(rng.choice(tracer.slips(steps[at])))}"
        for text, cut_off in (("\n".join(lines), False), ("\n".join([*lines[: at + 1], "99. a"]), True)):
            verdict = reader.read(task.start, steps[0].run, text, cut_off)
            assert (verdict.step, verdict.line) == (at + 1, at)


def test_other_wording_is_left_to_the_reader_of_prose():
    count = built_in("count")
    text = "1. a -> add 0+1=1\n2. b -> still 1 (2 letters so far)\n3. a -> add 1+1=7"
    assert template_reader(count, count.templates["correct"]).read(0, list("aba"), text, cut_off=False) is None


@pytest.mark.parametrize(("moves", "step"), [([0, 2, 2, 2, 0], 3), ([2, 0, 0, 1, 0], 2)], ids=["a step", "the start"])
def test_a_line_numbered_0_is_read_in_the_way_that_stays_right_longer(moves, step):
    cycle = built_in("cycle")
    text = "0. stay -> still 0\n1. down -> 0-1=-1, wraps to 4\n2. up -> 4+1=5, wraps to 0\n3. stay"
    verdict = template_reader(cycle, cycle.templates["correct"]).read(0, moves, text, cut_off=True)
    assert (verdict.step, verdict.line) == (step, 2)


def test_a_trace_that_goes_to_its_closing_line_too_early_has_skipped_the_rest():
    parity = built_in("parity")
    text = "1. a -> add 0+1=1\n1 is odd\n{Result: False}"
    verdict = template_reader(parity, parity.templates["correct"]).read(0, list("ab"), text, cut_off=False)
    assert (verdict.step, verdict.kind) == (2, "skipped")


CHANGES = ["gold +1", "red +2", "blue -1", "red -3", "green +1", "green +1", "green +1", "gold +2"]


def test_a_value_is_stale_only_once_its_own_field_is_written_again():
    def replaced(name):
        return Trace(list(map(tracer_for(COUNTERS, COUNTERS.templates[name]).line, COUNTERS.steps(CHANGES[:4]))))

    assert replaced("bare").replaced_at() == [[4], [3], [4], [4]]
    assert replaced("recall").replaced_at() == [[1, 4], [2, 3], [3, 4], [4, 4]]
    assert replaced("whole").replaced_at() == [[line] * 4 for line in (1, 2, 3, 4)]


def test_views_keep_the_latest_value_of_every_field():
    histories = Histories(tracer_for(COUNTERS, COUNTERS.templates["recall"]), COUNTERS.steps(CHANGES), "item")
    assert [line.text for line in histories.before(8, "blank")[0][:4]] == [
        "gold +1: was _, now 55",
        "red +2: was _, now _",
        "blue -1: was _, now 30",
        "red -3: was _, now 46",
    ]
    assert [line.number for line in histories.before(8, "recent")[0]] == [1, 3, 4, 5, 6, 7]
    lines, step = histories.before(8, "errors")
    latest = {line.text.split()[0]: int(line.text.split()[-1]) for line in lines}
    assert latest == step.before._asdict() != COUNTERS.steps(CHANGES)[7].before._asdict()


def test_a_task_of_ones_own_may_still_be_called_counters():
    class Mine(Shelf):
        name = "counters"

    assert task_of(Mine).truth(["buy nuts"]) == {"nuts": 7, "bolts": 20}


def test_steps_in_another_form_are_not_taken_for_missing():
    reader, begun = template_reader(COUNTERS, COUNTERS.templates["bare"]), "1. gold +1: now 55\n"
    assert reader.read(COUNTERS.start, CHANGES[:2], f"{begun}**2.** red +2: now 49", cut_off=False) is None
    assert reader.read(COUNTERS.start, CHANGES[:2], f"{begun}{{Result: 1}}", cut_off=False).kind == "skipped"


def test_a_template_that_cannot_write_a_made_up_state_still_marks_it():
    cycle = built_in("cycle")
    template = Template("it", lambda step: f"{cycle.show_element(step.element)} {'vwxyz'[step.before]} -> {step.after}")
    text = "1. up v -> 1\n2. up w -> 8\n3. up x -> 3"
    assert template_reader(cycle, template).read(0, [1, 1, 1], text, cut_off=False).step == 2
