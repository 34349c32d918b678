"""Protocols on a scripted `ask`, with no server and no store."""

import asyncio

from cotscope.params.sections import Experiment
from cotscope.protocols import parse_condition
from cotscope.protocols.problem import Problem
from cotscope.replies import Reply
from cotscope.tasks import built_in
from cotscope.tasks.prompts.prompter import Prompter


class Scripted:
    """Replies from a list, in turn, or from a function of the request."""

    def __init__(self, script):
        self.script = script if callable(script) else lambda body: script[len(self.requests) - 1]
        self.requests = []

    async def __call__(self, messages, sample=0, options=None):
        self.requests.append(body := {"messages": messages, "sample": sample, "item": options and options.owner})
        reply = self.script(body)
        return Reply(text=reply) if isinstance(reply, str) else reply

    @property
    def prompts(self):
        return [request["messages"][-1]["content"] for request in self.requests]


def protocol(condition):
    return parse_condition(condition).procedure(Experiment(tasks="count")).run


def problem_of(prompter, name, given, partner=None):
    return Problem(prompter, prompter.task.item_of(name, list(given)), partner)


def play(task, given, condition, script, partner=None):
    """Gives the reading and the `ask`, which has the requests."""
    prompter, ask = Prompter(built_in(task)), Scripted(script)
    problem = problem_of(prompter, "own", given, lambda: problem_of(prompter, "other", partner))
    return asyncio.run(protocol(condition)(problem, ask)), ask
