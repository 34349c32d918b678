"""The usual kind of task, which every other derives from: a fold over a list, or one input that is sent whole."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from math import ceil
from pathlib import Path
from random import Random
from typing import Any, NamedTuple

from cotscope.errors import UserError, at
from cotscope.grading.items import Graded, grade
from cotscope.grading.marks import mark_of
from cotscope.messages import estimate_tokens
from cotscope.params.model import Price
from cotscope.params.sections import Experiment
from cotscope.parsing.rows import Row
from cotscope.parsing.values import to_json
from cotscope.protocols import Condition, Procedure, parse_condition
from cotscope.protocols.chunks import chunks_of_size
from cotscope.protocols.loop import Chain, Memory, most_samples
from cotscope.protocols.problem import Call, Problem
from cotscope.protocols.recipe import Recipe, Wording
from cotscope.protocols.single import chain_of_thought
from cotscope.replies import Reading, Reply
from cotscope.scores import ChainOutcome, Judged, KindWords
from cotscope.search.fix import FixSearch
from cotscope.tasks import Fold, Item, Task, Template
from cotscope.tasks.loading.cells import value_in
from cotscope.tasks.loading.described import describe_code, described_code
from cotscope.tasks.loading.inputs import fields_in
from cotscope.tasks.loading.task_files import DataKeys
from cotscope.tasks.prompts.derived import derived_templates
from cotscope.tasks.prompts.prompter import Prompter

CHUNKS = 4
"""How many chunks `cotscope diagnose` cuts an input into, to look for causes."""
ANSWER_TOKENS = 6
# A model's own trace is wordier than a worked example.
WORDINESS = 1.5
# What was measured says little of an input that is over this many times as long as the longest there.
_FAR_PAST = 1.5

RowAnswer = tuple[Any, str | None]
"""A row's answer, and why it has none."""


class FileFormat(NamedTuple):
    """The YAML file that describes a task of one kind."""

    keys: type[DataKeys]
    load: Callable[[Any, Path, bool], Task[Any]]
    """Takes the checked keys, the file's folder, and whether the rows are needed."""
    own_column: str | None = None
    """The key under `columns` that only the files of this kind have."""


class Input(NamedTuple):
    """One input of a solver, taken from this many rows of a file."""

    elements: Any
    start: Any = None
    fields: dict[str, str] | None = None
    rows: int = 1


class TaskKind:
    """What cotscope does with one task, wherever that differs between the kinds."""

    file_format: FileFormat | None = None
    words = KindWords()
    usual_condition = "cot"
    """The condition that sends an input in one plain call."""
    usual_target: float | None = 0.9
    """The default target of `cotscope diagnose`. None where a search sets its own, by what one plain call achieves."""
    searches: Sequence[str] = ("horizon", "fix")
    """The searches that have a meaning for this kind."""

    def __init__(self, task: Task[Any]) -> None:
        self.task = task

    # What may be asked of it. Each check raises a `UserError` that says what to do instead.

    def check_experiment(self, experiment: Experiment) -> None:
        """Refuse inputs or prompts that the task cannot take."""

    def check_protocol(self, condition: Condition) -> None:
        task, protocol = self.task, condition.protocol
        elsewhere = "Give that task an experiment of its own."
        if protocol.policy:
            raise UserError(f'"{condition}" shortens a transcript, but {task.name} is no conversation. {elsewhere}')
        if (protocol.chunked and not task.can_be_cut) or (protocol.needs_states and not task.has_true_states):
            if task.missing_features:
                raise UserError(f'"{condition}" on {task.name}: {" ".join(task.missing_features)}')
            raise UserError(
                f'"{condition}" cuts the input into chunks, but {task.name} is not a fold over its input. {elsewhere}'
            )

    def check_size(self, condition: Condition, shortest: int, items: Sequence[Item]) -> None:
        """Refuse more chunks than there are elements, at this length or in one of these given items."""
        if condition.chunks > shortest:
            raise UserError(
                f'"{condition}" needs lengths of {condition.chunks} or more, but {self.task.name} has {shortest}. '
                "Lower N or raise the lengths."
            )

    def can_write_examples(self, template: Template) -> bool:
        return bool(template.line and self.task.steps(self.task.instance(Random(0), 2)))

    def check_solver(self) -> None:
        """Refuse a task that a `Solver` cannot run."""

    def check_even_chunks(self) -> None:
        """Refuse a task that `cotscope.solve` cannot run."""

    def check_given_inputs(self) -> None:
        """Refuse a task that takes no inputs from a program or a log."""

    # How it is solved.

    def asked_in(self, wording: Wording) -> Task[Any]:
        """The task as this wording asks it."""
        return self.task.with_carry(wording.carry) if wording.carry else self.task

    def usual_layout(self, template: str | None, examples: int) -> str:
        """The elements are numbered wherever our worked examples are shown."""
        return "numbered" if template and examples else "flat"

    def procedure(self, condition: Condition, experiment: Experiment) -> Procedure:
        return condition.procedure(experiment)

    def recipe_procedure(self, recipe: Recipe, length: int) -> Procedure:
        size, votes = recipe.chunk_size, recipe.votes
        if size is None:
            return Procedure(chain_of_thought, 1)
        return Procedure(
            lambda problem, ask: self.chain(problem, problem.whole.part, size, votes).run(ask),
            ceil(length / size) * most_samples(votes),
            further_calls=lambda problem: most_samples(votes) if problem.task.carried_between_chunks else 0,
        )

    @property
    def goes_in_chunks(self) -> bool:
        return self.task.can_be_cut

    def chain(self, problem: Problem, given: Iterable[Any], chunk_size: int, votes: int) -> Chain:
        """The chain that a recipe makes of an input. A task that cannot be cut gets it in one call."""
        return Chain(Memory(problem), chunks_of_size(given, chunk_size if problem.task.can_be_cut else None), votes)

    def price(self, price: Price, replies: Iterable[Reply]) -> Price:
        """What its bills are counted at, given the model's price and all its replies."""
        return price

    def likely_reply_tokens(self, item: Item, template: Template | None) -> float:
        """For a plan: the reply to the whole input, by the size of a worked trace in this template."""
        worked = Prompter(self.task, template).worked(item.start, self.task.in_working_order(item.input))
        return WORDINESS * estimate_tokens(worked)

    # What a search and `cotscope diagnose` try.

    def fix_search(self) -> type[FixSearch]:
        """The search that looks for its fix. The usual one measures single chunks, and chooses recipes by those."""
        return FixSearch

    def measured_chunks(self, problem: Problem) -> Sequence[Call]:
        """The results that a search may judge singly, to foresee how a recipe does on a whole input."""
        return problem.results

    def model_keys(self, list_price: Callable[[], Price | None]) -> dict[str, Any]:
        """Defaults that `cotscope diagnose` writes into an endpoint's settings. `list_price` looks up its price."""
        return {}

    def plain_recipe(self, wording: Wording) -> Recipe:
        return Recipe(wording)

    def as_searched(self, chain: ChainOutcome, length: int) -> ChainOutcome:
        """A chain of this length, as the search for the horizon steers by it."""
        return chain

    def templates_to_try(self, known: Mapping[str, Template], experiment: Experiment) -> list[str]:
        return [*(name for name in known if name not in ("incorrect", "neutral")), *derived_templates(self.task)]

    def layouts_to_try(self, layouts: list[str], usual: str) -> list[str]:
        return layouts

    def listed_recipes(
        self, wordings: Sequence[Wording], length: int, rows: Sequence[Item], own: list[str], experiment: Experiment
    ) -> list[list[Recipe]]:
        """For a `ListedSearch`: all the recipes to try, in stages.

        `own` are the experiment's conditions that a recipe can run.
        """
        return []

    def evidence(self, lengths: list[int], is_local: bool, baseline: str | None) -> dict[str, Any]:
        """The keys of an experiment that looks for causes: probes where states are known, and controls for chunks."""
        task, today = self.task, parse_condition(baseline or "cot")
        keys: dict[str, Any] = {"layout": "flat", "probe": True} if task.has_true_states else {}
        chunks = today.chunks if today.chunks > 1 else min(CHUNKS, *lengths)
        # A local engine gets too few items for the controls to show anything.
        if chunks > 1 and task.can_be_cut and not (is_local and keys):
            names = ["cot", *(f"{name}-{chunks}" for name in ("history", "filler", "ssq"))]
            keys["conditions"] = [f"{name}+{today.template}" if today.template else name for name in names]
        return keys

    def diagnose_options(self, spelling: str, inputs: str) -> list[str]:
        """The options with which `cotscope diagnose` makes a study of a log, whose items are in the file `inputs`."""
        is_drawn = not (self.task.items_from_data or self.task.has_one_instance)
        return ["--task", spelling, *(["--inputs", inputs] if is_drawn else [])]

    # How its recipe is saved and run.

    def description(self) -> dict[str, Any]:
        """The task as plain data, for a recipe file."""
        return describe_code(self.task)

    def recipe_format(self) -> int:
        """The oldest format whose readers know all of its description. An older one would ask or read wrongly."""
        return 1

    @staticmethod
    def described(facts: dict[str, Any]) -> Task[Any] | None:
        """The reverse of `description`. None if the facts are of another kind, or the task's own code is needed."""
        return described_code(facts)

    def largest_chunk(self, chunk_size: int, longest_measured: int | None) -> int | None:
        """The most that a recipe puts into one call. None where it sends any input whole.

        One that never had to cut an input while it was measured does not begin to.
        """
        was_never_cut = longest_measured and chunk_size >= longest_measured
        return chunk_size if self.goes_in_chunks and not was_never_cut else None

    def longest_known(self, longest_measured: int) -> int | None:
        """The length up to which a recipe's measured accuracy holds. None where the length makes no difference."""
        return int(_FAR_PAST * longest_measured)

    def input_columns(self) -> list[str]:
        """The columns that `cotscope solve` needs in a file of new inputs."""
        return ["input"]

    def inputs_in(self, rows: Sequence[Row]) -> Iterator[tuple[Row, Input]]:
        """The inputs in a file of new inputs, each with its first row."""
        for row in rows:
            with at(row.place):
                given = Input(*self.input_and_start(row), fields_in(row.values, self.task))
            yield row, given

    def input_and_start(self, row: Row) -> tuple[Any, Any]:
        """What one row asks. The start is None where the task's own applies."""
        given = value_in(row, "input", self.task.input_kind)
        if isinstance(self.task, Fold) and row.values.get("start") not in (None, ""):
            return given, value_in(row, "start", self.task.state_kind)
        return given, None

    def answers_by_row(self, answer: Any, failure: str | None, failures: Mapping[int, str]) -> list[RowAnswer]:
        """An input's `Solution`, as one answer for each of its rows. The arguments are that solution's fields."""
        return [(answer, failure)]

    def example_row(self) -> str | None:
        """One row of a file of new inputs, as JSON, for the page."""
        task = self.task
        if task.can_be_cut and task.has_update_rule:
            return f'{{"input": {to_json(task.instance(Random(0), 4))}}}'
        return None

    # How it is graded and shown.

    def grade(self, problem: Problem, reading: Reading, single_trace: bool = False) -> Graded:
        """`single_trace` says that the item is one chain of thought, so that Figure 4's rule applies to it."""
        return grade(problem, reading, single_trace)

    def judged_elements(self, problem: Problem) -> Sequence[Judged]:
        """Each element's result beside its true one, where it has both."""
        return ()

    def each_to_add(self) -> str | None:
        """Lines that would give the task's file an `each`, if it could have one and has none."""
        return None

    def compare(self, items: Sequence[Graded]) -> None:
        """Add to the graded items of one cell what only the others can show."""

    def view_of(self, graded: Graded) -> dict[str, Any]:
        """What the page and `cotscope show` give besides an item's calls, under one condition."""
        return {"first_wrong": mark_of(graded, graded.first_wrong)} if graded.first_wrong else {}

    def view_of_input(self, graded: Graded) -> dict[str, Any]:
        """What they give once for an item, besides its input in brief."""
        return {}
