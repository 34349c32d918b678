"""An item of a search, as the search sees it."""

from collections.abc import Sequence

from cotscope.cost import dollars_for
from cotscope.grading.calls import check_call
from cotscope.grading.items import Graded
from cotscope.kinds import kind_of
from cotscope.params.model import Price
from cotscope.protocols.problem import Call, Problem, Reading
from cotscope.scores import ChainOutcome
from cotscope.search.trials import Trial

_SHOWN_CHARACTERS = 3000


def chain_of(graded: Graded) -> ChainOutcome:
    first, answer, truth = graded.first_wrong, graded.reading.value, graded.item.truth
    off_by = (answer - truth) * (abs(answer - truth) == 1) if type(answer) is type(truth) is int else None
    step = first.step if first else None
    return ChainOutcome(
        graded.steps, graded.outcome, bool(graded.trace_read), step, off_by, graded.failure, graded.slip, graded.item.id
    )


def trial_of_row(problem: Problem, reading: Reading, price: Price | None) -> Trial:
    task = problem.task
    length = task.length(task.in_working_order(problem.item.input))
    elements, first_call = kind_of(task).judged_elements(problem), problem.calls[0].reply.key if problem.calls else ""
    return trial_of(problem, reading, price)._replace(row_length=length, elements=elements, first_call=first_call)


def trial_of(problem: Problem, reading: Reading, price: Price | None) -> Trial:
    task, item = problem.task, problem.item
    dollars, sharers = dollars_for(problem.bills, price), problem.shared_by
    spent = len(problem.calls) / sharers, problem.tokens / sharers, dollars and dollars / sharers
    kind, thought = kind_of(task), problem.reasoning_tokens / sharers
    chunks = kind.measured_chunks(problem)
    if not chunks:
        whole = chain_of(kind.grade(problem, reading))
        return Trial(kind.as_searched(whole, task.length(item.input)), *spent, reported=whole, reasoning_tokens=thought)
    chain = ChainOutcome(task.length(item.input), problem.outcome(reading), item_id=item.id)
    rights = _rights(problem, chunks) if len(chunks) > 1 else [chain.right]
    shown = ""
    if not chain.right:
        wrong = chunks[rights.index(False) if False in rights else -1]
        prompt, reply = wrong.messages[-1]["content"], wrong.reply.said
        shown = f"Prompt:\n{prompt[:_SHOWN_CHARACTERS]}\n\nReply:\n{reply[:_SHOWN_CHARACTERS]}"
    wrong_chunks = None if None in rights else rights.count(False)
    return Trial(chain, *spent, len(rights), wrong_chunks, shown, reasoning_tokens=thought)


def _rights(problem: Problem, chunks: Sequence[Call]) -> list[bool | None]:
    """Whether each chunk is right from the state that it was given. None where the task cannot tell."""
    states = problem.task.true_states_of(problem.item, problem.cuts)
    rights: list[bool | None] = []
    for result in chunks:
        expected = check_call(problem, result, states).expected
        if result.reading.failure:
            rights.append(False)
        else:
            rights.append(None if expected is None else problem.task.counts_as_right(result.reading.value, expected))
    return rights
