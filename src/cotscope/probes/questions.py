"""Probes through an endpoint: the request for each probed step, and the judgement of its reply."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cotscope.messages import Message, estimate_tokens, user
from cotscope.params.sections import Probe
from cotscope.probes.judge import Judgement, judge_for
from cotscope.probes.views import Histories, positions_of
from cotscope.protocols.problem import Problem, Reading, together
from cotscope.protocols.protocol import Procedure
from cotscope.replies import NO_OPTIONS, Ask, Options, Reply
from cotscope.tasks import Step
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.wording import fill
from cotscope.traces.writing import Trace, Tracer, tracer_for

PROBE = "probe"
"""Stands where a cell has its condition."""
# A continuation gets twice the tokens of the right line, and these.
_SPARE_TOKENS = 12


class Question(NamedTuple):
    """The request for one step under one view."""

    view: str
    step: Step
    messages: list[Message]
    options: Options


class Probed(NamedTuple):
    """A question with its reply, and what that reply got right."""

    question: Question
    reply: Reply
    judgement: Judgement


def tracer_of(prompter: Prompter) -> Tracer:
    if not (prompter.task.has_true_states and prompter.template):
        raise TypeError("probes need true states and a template")
    return tracer_for(prompter.task, prompter.template)


def views_for(probe: Probe, prompter: Prompter) -> list[str]:
    """The views that can be shown for this task. `numbered` is left out where it would change nothing."""
    steps = tracer_of(prompter).samples[:3]
    start, elements = steps[0].before, [step.element for step in steps]
    same = prompter.chat(start, elements) == prompter.with_numbers.chat(start, elements)
    # Data does not say where a wrong state would lead.
    absent = {"numbered": same, "errors": not prompter.task.has_update_rule}
    return [view for view in probe.chosen_views if not absent.get(view)]


def prompter_for(problem: Problem, view: str) -> Prompter:
    return problem.prompter.with_numbers if view == "numbered" else problem.prompter


def histories_of(problem: Problem) -> Histories:
    return Histories(tracer_of(problem.prompter), problem.task.true_steps_of(problem.item), problem.item.id)


def questions(problem: Problem, probe: Probe, views: Sequence[str], prefill: bool) -> Iterator[Question]:
    """A view's positions follow each other in order, so that a server's prefix cache serves them."""
    histories, tracer = histories_of(problem), tracer_of(problem.prompter)
    for view in views:
        *opening, last = prompter_for(problem, view).chat(problem.item.start, problem.whole.part)
        for position in positions_of(probe, problem.item.id, len(histories.lines)):
            lines, step = histories.before(position, view)
            if prefill:
                limit = 2 * estimate_tokens(tracer.text(step)) + _SPARE_TOKENS
                yield Question(view, step, [*opening, last], Options(f"{Trace(lines).text}{position}.", limit))
            else:
                work = Trace(lines).text.rstrip() or "(none yet)"
                values = {"problem": last["content"], "work": work, "number": position}
                request = user(fill(problem.prompter.prompts["probe"], values.get))
                yield Question(view, step, [*opening, request], NO_OPTIONS)


def judged(problem: Problem, question: Question, reply: Reply) -> Probed:
    judge, prefill = judge_for(tracer_of(problem.prompter)), question.options.prefill
    if reply.failure not in (None, "truncated") or reply.oversize:
        return Probed(question, reply, Judgement())
    judgement = judge.continuation(reply, question.step, prefill) if prefill else judge.answer(reply, question.step)
    return Probed(question, reply, judgement)


async def ask_probes(
    problem: Problem, ask: Ask, probe: Probe, views: Sequence[str], prefill: bool, in_turn: bool
) -> Reading:
    """Ask all of an item's probes. The reading's value is the list of what was `Probed`."""

    async def one(question: Question) -> Probed:
        return judged(problem, question, await ask(question.messages, options=question.options))

    asked = list(questions(problem, probe, views, prefill))
    return Reading([await one(question) for question in asked] if in_turn else await together(map(one, asked)), PROBE)


def probing(probe: Probe, prompter: Prompter, longest: int, prefill: bool, in_turn: bool) -> Procedure:
    """With `in_turn`, an item's probes are asked one after another, which suits an engine that reads slowly."""
    views = views_for(probe, prompter)
    run = partial(ask_probes, probe=probe, views=views, prefill=prefill, in_turn=in_turn)
    return Procedure(run, len(views) * len(positions_of(probe, "", longest)), all_at_once=not in_turn)
