"""Find out, on a study's own first probes, whether the server continues a prefill or silently starts a new turn."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from itertools import islice

from cotscope.errors import Key, UserError
from cotscope.models.faults import GaveUp
from cotscope.probes.questions import PROBE, Question, judged, questions, views_for
from cotscope.protocols.problem import Problem
from cotscope.replies import Reply
from cotscope.session import Session
from cotscope.store.keys import Request
from cotscope.study import Shard
from cotscope.study.replay import Replay

# A weak model may write nonsense even where the server does continue.
_TRIES = 3
# A faultless trace written afresh looks like an echo of a faultless prefill, so an edited history tells more.
_REVEALING = ("errors", "recent", "blank")


async def check_prefill(replay: Replay, session: Session, shards: list[Shard]) -> None:
    if not replay.model.prefills:
        return
    refused = None
    for problem, question, request in islice(_unasked(replay, shards), _TRIES):
        with suppress(GaveUp):
            reply = await session.buy(request, partial(_may_be_kept, problem, question))
            if _continues(problem, question, reply):
                return
            if not _may_be_kept(problem, question, reply):
                refused = reply
            if _is_new_turn(question, reply):
                break
    if refused and refused.reasoned and not refused.answer:
        raise UserError(
            "the server takes the continuation of an assistant's message for reasoning, as vLLM does under "
            "--reasoning-parser. Start it without that, or set this to false.",
            at=Key("model", "prefill"),
        )
    if refused:
        raise UserError(
            f"the server does not continue an assistant's message: a probe's reply begins {refused.answer[:60]!r}. "
            "Set it to false, and the trace is put in the user's turn instead.",
            at=Key("model", "prefill"),
        )


def _unasked(replay: Replay, shards: list[Shard]) -> Iterator[tuple[Problem, Question, Request]]:
    """Of each item that has one, the latest probe of the most revealing view that has no reply."""
    for shard in (shard for shard in shards if shard.cell.condition == PROBE):
        probe = replay.study.probe(shard.cell)
        views = views_for(probe, replay.study.prompter(shard.cell))
        view = next((view for view in _REVEALING if view in views), views[0])
        for problem in replay.study.problems(shard):
            question = list(questions(problem, probe, [view], prefill=True))[-1]
            options = question.options._replace(
                token_limit=replay.study.designs[shard.cell.experiment].params.max_tokens
            )
            request = replay.requests.make(question.messages, 0, problem.item.id, options)
            if replay.store.get(request.key) is None:
                yield problem, question, request


def _is_new_turn(question: Question, reply: Reply) -> bool:
    """A continuation has no number of its own, and an echo of the prefill takes no tokens."""
    prefill, limit = question.options.prefill or "", question.options.max_tokens or 0
    if reply.answer.startswith(prefill):
        return (reply.completion_tokens or 0) > 2 * limit
    return bool(re.match(r"\W{0,4}\d+[.)]\W", reply.answer))


def _continues(problem: Problem, question: Question, reply: Reply) -> bool:
    judgement = judged(problem, question, reply).judgement
    return not _is_new_turn(question, reply) and (judgement.update is not None or judgement.status == "copied_blank")


def _may_be_kept(problem: Problem, question: Question, reply: Reply) -> bool:
    """A refusal or an overflow says nothing of the prefill."""
    return reply.failure not in (None, "truncated") or _continues(problem, question, reply)
