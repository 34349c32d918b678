"""Conversations: a policy shortens a recorded transcript, and one question follows it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from cotscope.errors import UserError
from cotscope.grading.calls import check_call
from cotscope.grading.items import Graded
from cotscope.kinds.base import FileFormat
from cotscope.kinds.conversation_views import conversation_view, turns_of
from cotscope.kinds.rows import RowsKind
from cotscope.params.model import Price
from cotscope.params.sections import Experiment
from cotscope.parsing.values import to_json
from cotscope.protocols import PROTOCOLS, Condition, parse_condition
from cotscope.protocols.policies.facts import FactHistory, history_of_fact
from cotscope.protocols.policies.policy import Policy
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.replies import Reading, Reply
from cotscope.scores import KindWords, Slip
from cotscope.search.fix import FixSearch
from cotscope.search.listed import ListedSearch
from cotscope.tasks import Item, Task, Template
from cotscope.tasks.conversations import RecordedConversations
from cotscope.tasks.loading.conversation_files import load_conversations
from cotscope.tasks.loading.task_files import ConversationFile
from cotscope.traces.statements import pattern_for

_TURNS_TRIED = {"window": (2, 4, 8, 16, 32, 64, 128, 256, 512), "trim": (1, 4, 16), "compact": (4, 8, 16, 32, 64)}
_DIAGNOSED_TURNS = 8
_REPLY_TOKENS = 100
_MOST_COMPARED = 50


@dataclass
class GradedConversation(Graded):
    """A question after its policy has run. It fails by a fact that was not sent, or by one that was overlooked."""

    stale_slip: Slip | None = None

    @property
    def policy(self) -> Policy:
        return cast(Policy, self.problem.memory)

    @cached_property
    def fact_history(self) -> FactHistory | None:
        """What became of the fact that is asked for."""
        return history_of_fact(self.policy) if self.calls[-1].call.chunk.final else None

    @property
    def failure(self) -> str | None:
        if self.fact_history and self.outcome == "wrong":
            return {True: "overlooked", False: "dropped", None: "wrong_answer"}[self.fact_history.was_sent]
        # A model that was not sent the fact may well say that it does not know.
        if self.fact_history and self.outcome == "unparsed" and self.fact_history.was_sent is False:
            return "dropped"
        return super().failure

    @property
    def works_through_a_list(self) -> bool:
        return False

    @property
    def slip(self) -> Slip | None:
        return self.stale_slip

    @property
    def lost_by(self) -> tuple[int, bool] | None:
        fact_history = self.fact_history if self.failure == "dropped" else None
        return (fact_history.lost_by, fact_history.had_been_kept) if fact_history and fact_history.lost_by else None


class ConversationKind(RowsKind):
    words = KindWords(
        per_item="over a whole conversation",
        plain_attempt="Sent the whole transcript, it",
        keeps_half="Sent the whole transcript, it answers at least half of the questions rightly",
        measured="{chains} transcripts, by the answers to their questions",
        attempts="answers",
        failed="failed question",
        stale_answers="are values that the transcript states before the right one (by chance {chance}): "
        "older values of the same thing, or values of another",
        command='cotscope.Compactor.load("{path}"{function}).compact(messages)',
    )
    usual_condition = "whole"
    file_format = FileFormat(ConversationFile, lambda keys, folder, _: load_conversations(keys, folder), "messages")
    replaceable_prompts = ("compact",)
    other_prompts = "sends only `compact` of our prompts"

    def check_protocol(self, condition: Condition) -> None:
        if not condition.protocol.policy:
            names = ", ".join(one.spelling for one in PROTOCOLS.values() if one.policy)
            raise UserError(f'"{condition}" is not for a conversation such as {self.task.name}. Choose from: {names}.')

    def check_solver(self) -> None:
        raise UserError(f"{self.task.name} is a conversation. Run its recipe with cotscope.Compactor.")

    def check_even_chunks(self) -> None:
        raise UserError("a conversation is measured by cotscope.run, and shortened by cotscope.Compactor.")

    def check_given_inputs(self) -> None:
        raise UserError(f"{self.task.name} is a conversation, whose questions are asked anew. Use `cotscope diagnose`.")

    def price(self, price: Price, replies: Iterable[Reply]) -> Price:
        """A policy counts on a prompt cache only if some reply has reported one."""
        has_cache = any(reply.cached_tokens or reply.cache_write_tokens for reply in replies)
        return price if has_cache else Price(input=price.input, output=price.output)

    def likely_reply_tokens(self, item: Item, template: Template | None) -> float:
        return _REPLY_TOKENS

    def measured_chunks(self, problem: Problem) -> Sequence[Call]:
        return ()

    def model_keys(self, list_price: Callable[[], Price | None]) -> dict[str, Any]:
        """Policies differ in what a prompt cache saves, and scoring knows only the prices in params.yaml."""
        price = list_price()
        return {"price": price.model_dump(exclude_none=True)} if price else {}

    def plain_recipe(self, wording: Wording) -> Recipe:
        return Recipe(wording, condition=self.usual_condition)

    def fix_search(self) -> type[FixSearch]:
        return ListedSearch

    def listed_recipes(
        self, wordings: Sequence[Wording], length: int, rows: Sequence[Item], own: list[str], experiment: Experiment
    ) -> list[list[Recipe]]:
        """One stage, of the policies that shorten a transcript of this many turns."""
        has_tools = not rows or any(message["role"] == "tool" for row in rows for message in row.input.messages)
        ours = [
            f"{name}-{turns}"
            for name, sizes in _TURNS_TRIED.items()
            for turns in sizes
            if turns < length and (has_tools or name != "trim")
        ]
        names = dict.fromkeys([self.usual_condition, *ours, *own])
        return [[Recipe(wordings[0], parse_condition(name).turns or length, condition=name) for name in names]]

    def evidence(self, lengths: list[int], is_local: bool, baseline: str | None) -> dict[str, Any]:
        """With a summary among the cells, `cotscope check` sees a change to its prompt."""
        turns = max(1, min(_DIAGNOSED_TURNS, max(lengths) // 3))
        return {"conditions": ["whole", "padded", "fact-only", f"compact-{turns}"]}

    def description(self) -> dict[str, Any]:
        return {"name": self.task.name, "from": "conversation"}

    def recipe_format(self) -> int:
        return 2

    @staticmethod
    def described(facts: dict[str, Any]) -> Task[Any] | None:
        return RecordedConversations(facts["name"], str) if facts["from"] == "conversation" else None

    def example_row(self) -> str | None:
        """A compactor takes messages from a program, and no file."""
        return None

    def grade(self, problem: Problem, reading: Reading, single_trace: bool = False) -> Graded:
        calls = [check_call(problem, call, {}) for call in problem.calls]
        return GradedConversation(problem, reading, calls, has_our_prompt=False)

    def compare(self, items: Sequence[Graded]) -> None:
        """Note whether each wrong answer is stated before the truth, and how often the others' are."""
        graded = cast(Sequence[GradedConversation], items)
        wrong = [(one, one.fact_history) for one in graded if one.outcome == "wrong" and one.fact_history]
        wrong = [(one, fact_history) for one, fact_history in wrong if pattern_for(one.reading.value)]
        for one, fact_history in wrong:
            answer = to_json(one.reading.value)
            fits = {"stale_state": [answer]} if fact_history.turn_with(one.reading.value) is not None else {}
            others = [other.reading.value for other, _ in wrong if other is not one][:_MOST_COMPARED]
            one.stale_slip = Slip(
                "answer", to_json(one.item.truth), answer, fits, chance=fact_history.chance_of_stating(others)
            )

    def view_of(self, graded: Graded) -> dict[str, Any]:
        own = cast(GradedConversation, graded)
        return {"conversation": conversation_view(graded, own.policy, own.fact_history)}

    def view_of_input(self, graded: Graded) -> dict[str, Any]:
        return {"turns": turns_of(cast(GradedConversation, graded).policy)}
