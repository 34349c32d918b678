import re
from random import Random

import pytest

from cotscope.kinds.loading import load_task
from cotscope.params.sections import TEXT_VIEWS, Probe, StepTemplate
from cotscope.probes.questions import judged, questions, tracer_of
from cotscope.probes.views import positions_of
from cotscope.protocols.problem import Problem
from cotscope.replies import Reply
from cotscope.tasks import Fold, built_in
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of
from tests.support.probed import seen_in
from tests.support.studies import REPOSITORY
from tests.support.tasks import WITH_ONE_INPUT

BALANCE = load_task(REPOSITORY / "custom/balance.py")
OWN = {
    "fields": "{{ element }} leaves {{ after.balance }} with {{ after.fees }} fees",
    "backwards": "{{ after }} after {{ element }}, from {{ before }}",
    "bare": "now {{ after }}",
}
FOLDS = [(task, "correct") for task in map(built_in, WITH_ONE_INPUT) if isinstance(task, Fold)]
FOLDS += [(BALANCE, name) for name in ("correct", *OWN)] + [(built_in("count"), name) for name in ("backwards", "bare")]


def problem_of(task, given=None, template="correct"):
    added = {template: StepTemplate(writes="it", line=OWN[template])} if template in OWN else {}
    return Problem(
        Prompter(task, templates_of(task, added)[template]), task.item_of("item", given or task.instance(Random(1), 30))
    )


def question(problem, view, position, prefill=True):
    return next(questions(problem, Probe(positions=[position]), [view], prefill))


@pytest.mark.parametrize(
    ("task", "given", "blanked"),
    [
        ("count", "aab", ["a -> add _+1=_", "a -> add _+1=_", "b -> still _"]),
        ("cycle", [1, 2, 2, 0], ["up -> _+1=_", "down -> _-1=_", "down -> _-1=_", "stay -> still _"]),
        ("modular-sum", [3, -9], ["+3 -> _+3=_, mod 5 is _", "-9 -> _-9=_, mod 5 is _"]),
        ("word-parity", ["banana", "apple"], ["banana -> _", "apple -> _"]),
        ("stack", ["push pear", "pop"], ["push pear -> _", "pop -> _"]),
        ("odds-first", ["cat", "dog"], ["cat -> odd _, even _", "dog -> odd _, even _"]),
        ("sort", [5, 2], ["5 -> _", "2 -> _"]),
    ],
)
def test_a_trace_knows_its_elements_and_states(task, given, blanked):
    problem = problem_of(built_in(task), list(given))
    lines = list(map(tracer_of(problem.prompter).line, problem.fold.steps(list(given))))
    assert [line.blanked().text for line in lines] == blanked
    assert [line.text[slice(*line.element)] for line in lines] == [text.partition(" ->")[0] for text in blanked]


def test_the_views_of_one_probe():
    problem, kept = (
        problem_of(built_in("count"), list("abaabab")),
        "3. a -> add 1+1=2\n4. a -> add 2+1=3\n5. b -> still 3\n6.",
    )
    asked = {view: question(problem, view, 6) for view in TEXT_VIEWS}
    assert (
        asked["full"].options.prefill
        == asked["numbered"].options.prefill
        == f"1. a -> add 0+1=1\n2. b -> still 1\n{kept}"
    )
    assert asked["blank"].options.prefill == f"1. a -> add _+1=_\n2. b -> still _\n{kept}"
    assert asked["recent"].options.prefill == kept
    assert asked["full"].messages[-1]["content"].endswith("List: ['a', 'b', 'a', 'a', 'b', 'a', 'b']")
    assert (
        asked["numbered"].messages[-1]["content"].endswith("Start count: 0\n1. a\n2. b\n3. a\n4. a\n5. b\n6. a\n7. b")
    )


def test_a_quarter_of_older_updates_is_wrong_and_carried_on():
    problem = problem_of(built_in("count"), ["b", *Random(0).choices("ab", k=99)])
    asked = question(problem, "errors", 85)
    seen = seen_in([*asked.messages, {"role": "assistant", "content": "0. b -> still 0\n" + asked.options.prefill}])
    assert (seen.slips, seen._replace(lines=seen.lines[-4:]).slips) == (20, 0)
    assert [line.split()[1] for line in seen.lines[1:]] == problem.item.input[:84]
    assert asked.step.before == seen.count


def test_positions_are_spread_and_leave_older_lines_to_edit():
    drawn = [positions_of(Probe(), f"item-{index}", 104) for index in range(200)]
    assert [(min(column), max(column)) for column in zip(*drawn, strict=True)] == [
        (5 + at, 24 + at) for at in range(0, 100, 20)
    ]
    assert positions_of(Probe(), "item", 3) == [1, 2, 3]


@pytest.mark.parametrize("prefill", [True, False])
@pytest.mark.parametrize(("task", "template"), FOLDS, ids=lambda value: getattr(value, "name", value))
def test_reading_and_updating_are_scored_apart_for_every_fold_and_template(task, template, prefill):
    problem = problem_of(task, template=template)
    tracer, write = tracer_of(problem.prompter), problem.prompter.template.line
    right_read = True if "element" in OWN.get(template, "element") else None
    for asked in questions(problem, Probe(), TEXT_VIEWS, prefill):
        step = asked.step

        def verdict(said, asked=asked):
            text = f" {write(said)}\n" if prefill else f"{said.number}. {write(said)}"
            return judged(problem, asked, Reply(text=text)).judgement[:2]

        assert verdict(step) == (right_read, True)
        assert {verdict(slip) for slip in tracer.slips(step)} == {(right_read, False)}
        if right_read:
            assert {verdict(other) for other in tracer.misreadings(step)} == {(False, True)}


@pytest.mark.parametrize(
    ("prefill", "text", "finish", "judgement"),
    [
        (True, " a -> count 4\n", "stop", (True, True, "scored")),
        (True, " 'a' → 3 + 1 = 4", "stop", (True, True, "scored")),
        (True, " a -> add 2+1=3\n", "stop", (True, False, "scored")),
        (True, " b -> still 4\n", "stop", (False, False, "scored")),
        (True, " a -> add 3+1=4\n7. b -> st", "length", (True, True, "scored")),
        (True, " a -> add 3+1=4\n", "length", (True, True, "scored")),
        (True, " a -> add 3+1=4", "length", (None, None, "unreadable")),
        (True, "ECHO a -> add 3+1=4\n", "stop", (True, True, "scored")),
        (True, " a -> add _+1=_\n", "stop", (True, None, "copied_blank")),
        (True, "1. a -> add 0+1=1\n", "stop", (None, None, "restarted")),
        (True, " {Result: 3}", "stop", (None, None, "unreadable")),
        (True, " a -> add 3+1=4\n", "content_filter", (None, None, "unreadable")),
        (False, "Here is a line:\n```\n6. a -> add 3+1=4\n```\nDone.", "stop", (True, True, "scored")),
        (False, "**6.** a -> add 3+1=5\n7. b -> still 5", "stop", (True, False, "scored")),
        (False, "a -> add 3+1=4", "stop", (True, True, "scored")),
        (False, "<think>6. b -> still 3</think>6. a -> add 3+1=4", "stop", (True, True, "scored")),
        (False, "1. a -> add 0+1=1\n6. a -> add 3+1=4", "stop", (None, None, "restarted")),
        (False, "7. b -> still 3", "stop", (None, None, "unreadable")),
    ],
)
def test_what_a_reply_counts_as(prefill, text, finish, judgement):
    asked = question(problem := problem_of(built_in("count"), list("abaabab")), "blank", 6, prefill)
    text = re.sub("ECHO", asked.options.prefill or "", text)
    assert judged(problem, asked, Reply(text=text, finish_reason=finish)).judgement == judgement
