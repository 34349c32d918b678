"""Traces in a template that writes no state, or for a task that is no fold."""

from random import Random

import pytest

from cotscope import Step, Task, Template
from cotscope.grading.calls import check_call, judge_steps
from cotscope.grading.items import grade
from cotscope.messages import user
from cotscope.protocols.problem import Problem
from cotscope.replies import Reply
from cotscope.scoring.views import view_of
from cotscope.tasks import Fold, built_in
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.templates import templates_of, worked_lines
from tests.support.tasks import WITH_ONE_INPUT

TASKS = list(map(built_in, WITH_ONE_INPUT))
CASES = [(task, "incorrect") for task in TASKS if "incorrect" in task.templates]
CASES += [(task, "correct") for task in TASKS if "correct" in task.templates and not isinstance(task, Fold)]


def graded(task, template, given, lines, result=None, finish="stop"):
    task = built_in(task) if isinstance(task, str) else task
    problem = Problem(Prompter(task, templates_of(task)[template]), task.item_of("item", given))
    result = f"{{Result: {task.show(problem.item.truth if result is None else result)}}}"
    reply = Reply(text="\n".join([*lines, result if finish == "stop" else "99. a"]), finish_reason=finish)
    call = problem.note("solve", [user("")], reply, problem.item.start, problem.whole)
    return grade(problem, call.reading, True)


def mark(*trace, **options):
    return view_of(graded(*trace, **options)).get("first_wrong")


@pytest.mark.parametrize(("task", "name"), CASES, ids=lambda one: getattr(one, "name", one))
def test_a_line_of_another_input_is_marked_and_no_faultless_one(task, name):
    template, marked = task.templates[name], 0
    for seed in range(12):
        rng = Random(seed)
        given, other = task.instance(rng, 8), task.instance(rng, 8)
        steps = task.steps(given)
        lines, others = worked_lines(template, steps), worked_lines(template, task.steps(other))
        assert graded(task, name, given, lines).trace_read
        assert mark(task, name, given, lines) is None
        at = rng.randrange(len(lines))
        step = [one for one in steps if template.line(one)][at]
        allowed = [step, *task.steps_open_from(step.before, step.number)]
        if others[at] not in (f"{at + 1}. {template.line(way)}" for way in allowed):
            lines[at] = others[at]
            for finish in ("stop", "length"):
                found = mark(task, name, given, lines, finish=finish)
                assert (found["step"], found["line"]) == (step.number, at)
            marked += 1
    assert marked >= 3


PRODUCT = ["1. 157*5=785 -> total 0+785=785", "2. 157*70=10990 -> total 785+10990=11775"]


def test_the_mark_gives_the_faultless_line():
    found = mark("multiplication", "correct", [157, 75], [PRODUCT[0], PRODUCT[1].replace("11775", "11875")], 11875)
    assert found["text"] == f"First wrong step: 2 (unclear). A faultless trace has “{PRODUCT[1][3:]}” there."


@pytest.mark.parametrize(
    ("lines", "step", "kind"),
    [
        (PRODUCT, 2, "wrong_result"),
        (PRODUCT[:1], 2, "skipped"),
        ([*PRODUCT, "3. 157*0=0 -> total 11775+0=11775"], 2, "repeated"),
    ],
)
def test_a_wrong_answer_after_right_lines(lines, step, kind):
    found = mark("multiplication", "correct", [157, 75], lines, 1)
    assert (found["step"], found["kind"]) == (step, kind)


def test_lines_without_a_state_do_not_make_a_result_misstated():
    lines = ["1. a -> yes", "2. b -> no", "3. a -> yes", "4. a -> yes", "5. b -> no"]
    one = graded("count", "incorrect", list("abaab"), lines, 2)
    assert (one.trace_read, one.first_wrong, one.failure, one.carries_state) == (True, None, "wrong_answer", False)
    assert one.slip


@pytest.mark.parametrize(
    "line",
    ["157 * 70 = 10990 -> total 785 + 10990 = 11775.", "157*70=10,990 -> total 785+10,990=11,775", "Next, 157*7=1099"],
)
def test_other_spelling_and_other_wording_get_no_mark(line):
    assert mark("multiplication", "correct", [157, 75], [PRODUCT[0], f"2. {line}"]) is None


def test_an_aside_does_not_hide_a_line():
    lines = ["1. 157*5=785 (the ones)", "2. 157*70=1099 (the tens)"]
    assert mark("multiplication", "incorrect", [157, 75], lines)["step"] == 2


def test_a_separator_of_thousands_does_not_hide_a_line():
    lines = ["1. 840*5=4,200", "2. 840*40=33,600", "3. 840*2000=1,680,000"]
    assert mark("multiplication", "incorrect", [840, 245], lines)["step"] == 3


def test_operations_may_be_reduced_in_any_order_and_lose_their_brackets():
    lines = ["1. 3-1 mod 5 is 2 -> (2+4)*2", "2. (2+4) mod 5 is 1 -> (1*2)", "3. 1*2 mod 5 is 2 -> 2"]
    one = graded("modular-expression", "correct", "((2+4)*(3-1))", lines)
    assert (one.trace_read, one.first_wrong) == (True, None)
    assert mark("modular-expression", "correct", "((2+4)*(3-1))", ["1. 3-1 mod 5 is 2 -> (4*2)"])["step"] == 1


def test_an_operation_that_occurs_twice_may_be_either():
    lines = ["1. 1+1 mod 5 is 2", "2. 2*3 mod 5 is 1", "3. 1+1 mod 5 is 2", "4. 2-1 mod 5 is 1"]
    one = graded("modular-expression", "incorrect", "((1+1)-((1+1)*3))", lines)
    assert (one.trace_read, one.first_wrong) == (True, None)


def test_a_line_just_as_the_template_has_it_is_never_marked():
    lines = [
        "1. +3 -5 = -2",
        "2. +1 = -2 + 1 = -1",
        "3. -8 = -1 - 8 = -9",
        "4. +7 = -9 + 7 = -2",
        "5. -5 = -2 - 5 = -7",
    ]
    trace = "modular-sum", "incorrect", [3, -5, 1, -8, 7, -5], lines
    assert mark(*trace) is None


def test_a_record_may_have_its_fields_in_any_order():
    class Ends(Task[list[int]]):
        name, question = "ends", "What is the sum of both ends?"
        templates = {"correct": Template("both ends", lambda step: f"ends {step.after}")}

        def instance(self, rng, length):
            return [rng.randrange(9) for _ in range(length)]

        def truth(self, given):
            return given[0] + given[-1]

        def steps(self, given):
            return [Step(1, None, None, {"first": given[0], "last": given[-1]})]

    assert mark(Ends(), "correct", [1, 2], ['1. ends {"last": 2, "first": 1}']) is None
    assert mark(Ends(), "correct", [1, 2], ['1. ends {"last": 1, "first": 2}'])["step"] == 1


def test_a_template_that_says_the_same_at_every_step_is_not_judged():
    assert not graded("count", "neutral", list("ab"), ["1. done", "2. done"]).trace_read


def test_a_reply_that_is_cut_off_past_the_end_of_its_input_is_marked_there():
    lines = ["1. a -> add 0+1=1", "2. b -> still 1", "3. a -> add 1+1=2", "4. a -> add 2+1=3"]
    assert mark("count", "correct", list("aba"), lines[:3], finish="length") is None
    one = graded("count", "correct", list("aba"), lines, finish="length")
    assert (one.first_wrong.step, one.first_wrong.line, one.failure) == (3, 3, "ran_on")


def test_a_chunk_that_is_wrong_from_either_start_is_marked_though_its_result_is_right():
    parity = built_in("parity")
    problem = Problem(Prompter(parity, parity.templates["correct"]), parity.item_of("item", list("abaaa")))
    reply = Reply(text="1. a -> add 1+1=2\n2. a -> add 2+1=3\n1 is odd\n{Result: True}", finish_reason="stop")
    call = problem.note("solve", [user("")], reply, 1, problem.whole._replace(part=list("baaa"), offset=1))
    states = parity.true_states_of(problem.item, [1, 5])
    assert judge_steps(problem, check_call(problem, call, states), states).step == 1
