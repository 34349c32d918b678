"""Probes: hand the model a trace up to some step, and look at the next step alone."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from cotscope.core.params import Probe
from cotscope.core.replies import NO_OPTIONS, Ask, Message, Options, Reply, estimate_tokens, user
from cotscope.probes.judge import Judgement, judge_for
from cotscope.probes.views import Histories, positions_of
from cotscope.protocols.problem import Problem, Reading, together
from cotscope.protocols.protocol import Procedure
from cotscope.tasks import Fold, Step
from cotscope.tasks.from_data import DataTask
from cotscope.tasks.prompts.prompter import Prompter
from cotscope.tasks.prompts.wording import fill
from cotscope.traces.writing import Trace, Tracer, tracer_for

PROBE = "probe"
"""Stands where a cell has its condition."""
# A continuation gets twice the tokens of the right line, and these.
_SPARE_TOKENS = 12


class Question(NamedTuple):
    view: str
    step: Step
    messages: list[Message]
    options: Options


class Probed(NamedTuple):
    question: Question
    reply: Reply
    judgement: Judgement


def tracer_of(prompter: Prompter) -> Tracer:
    if not (isinstance(prompter.task, Fold) and prompter.template):
        raise TypeError("probes need a fold and a template")
    return tracer_for(prompter.task, prompter.template)


def views_for(probe: Probe, prompter: Prompter) -> list[str]:
    """`numbered` is left out where it would change nothing: the input has numbers already, or never gets any."""
    steps = tracer_of(prompter).samples[:3]
    start, elements = steps[0].before, [step.element for step in steps]
    same = prompter.chat(start, elements) == prompter.with_numbers.chat(start, elements)
    # Data does not say where a wrong state would lead.
    absent = {"numbered": same, "errors": isinstance(prompter.task, DataTask)}
    return [view for view in probe.chosen_views if not absent.get(view)]


def chat_for(problem: Problem, view: str) -> list[Message]:
    prompter = problem.prompter.with_numbers if view == "numbered" else problem.prompter
    return prompter.chat(problem.start, problem.whole.part)


def histories_of(problem: Problem) -> Histories:
    return Histories(tracer_of(problem.prompter), problem.fold.steps(problem.input), problem.item_id)


def questions(problem: Problem, probe: Probe, views: Sequence[str], prefill: bool) -> Iterator[Question]:
    """A view's positions follow each other in order, so that a server's prefix cache serves them."""
    histories, tracer = histories_of(problem), tracer_of(problem.prompter)
    for view in views:
        *opening, last = chat_for(problem, view)
        for position in positions_of(probe, problem.item_id, len(histories.lines)):
            lines, step = histories.before(position, view)
            if prefill:
                limit = 2 * estimate_tokens(tracer.text(step)) + _SPARE_TOKENS
                yield Question(view, step, [*opening, last], Options(f"{Trace(lines).text}{position}.", limit))
            else:
                values = {
                    "problem": last["content"],
                    "work": Trace(lines).text.rstrip() or "(none yet)",
                    "number": position,
                }
                yield Question(
                    view, step, [*opening, user(fill(problem.prompter.prompts["probe"], values.get))], NO_OPTIONS
                )


def judged(problem: Problem, question: Question, reply: Reply) -> Probed:
    judge, prefill = judge_for(tracer_of(problem.prompter)), question.options.prefill
    if reply.failure not in (None, "truncated") or reply.oversize:
        return Probed(question, reply, Judgement())
    judgement = judge.continuation(reply, question.step, prefill) if prefill else judge.answer(reply, question.step)
    return Probed(question, reply, judgement)


async def ask_probes(
    problem: Problem, ask: Ask, probe: Probe, views: Sequence[str], prefill: bool, in_turn: bool
) -> Reading:
    """The reading's value is the list of what was `Probed`."""

    async def one(question: Question) -> Probed:
        return judged(problem, question, await ask(question.messages, options=question.options))

    asked = list(questions(problem, probe, views, prefill))
    return Reading([await one(question) for question in asked] if in_turn else await together(map(one, asked)), PROBE)


def probing(probe: Probe, prompter: Prompter, longest: int, prefill: bool, in_turn: bool) -> Procedure:
    """With `in_turn`, an item's probes are asked one after another, which suits an engine that reads slowly."""
    views = views_for(probe, prompter)
    run = partial(ask_probes, probe=probe, views=views, prefill=prefill, in_turn=in_turn)
    return Procedure(run, len(views) * len(positions_of(probe, "", longest)), all_at_once=not in_turn)
