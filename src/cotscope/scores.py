"""What the score stage tells the report beside its parquet files: the types of data/scores/study.json."""

from typing import Any, NamedTuple

from pydantic import BaseModel

from cotscope.params.sections import Graph, Tree

# What stands for the model of a log that names none.
UNNAMED = "model"


class ChunkResults(BaseModel):
    """How the calls for one chunk of a cell came out, each judged from the state that it was given."""

    right: int = 0
    ended: int = 0
    wrong: int = 0
    off_by: dict[int, int] = {}
    """Wrong results by the size of the error, where that is carried on unchanged, as in a count."""

    @property
    def total(self) -> int:
        return self.right + self.ended + self.wrong + sum(self.off_by.values())


class Sharing(BaseModel):
    """How far a cell's items share their prompts, and whether a prompt that fails once fails again."""

    items_a_prompt: float = 1
    """How many items send the prompt of an average call."""
    error: float = 0
    repeats: int = 0
    """Pairs of a wrong reply and another to the same prompt; `wrong_repeats` are those in which both are wrong."""
    wrong_repeats: int = 0


class TaskLabels(BaseModel):
    """What names one model's work on one task of an experiment."""

    model: str
    experiment: str
    task: str


class CellLabels(TaskLabels):
    """What names a cell."""

    length: str
    condition: str


class CellFacts(CellLabels):
    """What was counted for a cell while its calls went by."""

    chance: float
    distinct_calls: int | None = None
    served_models: list[str] = []
    cut_prompts: int = 0
    oversize: int = 0
    layout: str = "flat"
    elements: tuple[float, int] | None = None
    """The mean and the most of what chunks are counted in, where lengths may be in another unit."""
    one_instance: bool = False
    """Whether its replies to one input are all that there can be of that length."""
    chunks_that_show_start: int = 0
    """Later chunks whose result shows whether the model went on from the state that it was handed."""
    started_afresh: int = 0
    """Those of them that give the result from the item's start instead."""
    truth_in_prose: int = 0
    """Unparsed items whose last sentence ends on the truth."""
    unread: int = 0
    """Items whose reply says something, in which no answer could be read."""
    first_unread: str = ""
    """The end of the first such reply."""
    is_pooled: bool = False
    """Whether it stands for the cells of several lengths together."""
    is_recorded: bool = False
    """Whether its replies come from a log."""
    has_our_prompt: bool = True
    """False where the prompt, and so the form of an answer, is the user's or another tool's."""
    reasoned: int = 0
    """Items on which the model thought out of sight."""
    requests: str | None = None
    """A hash of all that was asked, by which two conditions that ask the same are known."""
    sharing: Sharing = Sharing()
    cost: float | None = None
    """For one item."""
    reasoning_tokens: float = 0
    """For one item."""
    tokens: float | None = None
    """For one whole conversation, as `cost` then is."""
    lost_by: dict[int, int] = {}
    """How many facts each summary lost."""
    forgotten: int = 0
    """Those of them that an earlier summary had kept."""
    skipped: list[str] = []
    """The items that are left out, because a request keeps failing."""
    chunks: list[ChunkResults] = []
    steps_read: list[int] = []
    """By position, as is `steps_right`."""
    steps_right: list[int] = []


class ModelFacts(BaseModel):
    """A model's settings, as a report may publish them.

    For replies that were recorded elsewhere, only the name is known.
    """

    name: str
    max_tokens: int | None = None
    engine: str | None = None
    revision: str | None = None
    temperature: float | None = None
    sample_temperature: float | None = None
    extra_body: dict[str, Any] = {}
    merge: bool | None = None
    examples: int | None = None
    weights: str | None = None
    measured: str | None = None
    """The revision and type of the weights that were probed from inside."""


class TemplateFacts(BaseModel):
    """The words of a step template."""

    writes: str
    reconstructed: bool


class KindWords(BaseModel):
    """How a report speaks of a kind of task. The defaults are for a list; braces are filled in."""

    item: str = "item"
    per_item: str = "an item"
    plain_attempt: str = "One chain of thought"
    keeps_half: str = "It keeps half of its chains faultless"
    measured: str = "{chains} chains, with {template} and the elements {numbered}, {basis}"
    attempts: str = "attempts"
    failed: str = "failed chain"
    one_length: str = "of length {}"
    lengths: str = "of lengths {} to {}"
    command: str = "cotscope solve {quoted_path} inputs.jsonl --out answers.jsonl"
    stale_answers: str | None = None
    """What it means that wrong answers fit a stale state, where they rest on no steps."""
    chunk_unit: str | None = None
    """What chunks are counted in, where they are no parts of the input."""
    in_chunks: str = "send {chunk} a call"
    by_element: str = "ask for one result for each element ({size} a call)"
    after_each: str | None = "let code combine the results"
    """These three say what a fix does."""
    no_controls: str | None = None
    """Why it has no controls, if it can have none."""
    gain_without_controls: str | None = None
    chunks_help: str = "Shorter calls help"


class TaskFacts(BaseModel):
    """What a report must know of a task."""

    level: str | None
    state_count: int | None
    question: str = ""
    diagnose: list[str] = []
    """For recorded replies: the options with which `cotscope diagnose` makes a study of their items."""
    probeable: bool = True
    example_row: str | None = None
    """One line of a file that `cotscope solve` takes."""
    code_file: str | None = None
    """The study's Python file of the task, where its recipes cannot run without that."""
    words: KindWords = KindWords()
    has_one_instance: bool = False
    has_a_horizon: bool = True
    length_unit: str = "element"
    usual_condition: str = "cot"
    step_unit: str = "step"
    memory: str = "state"
    """What its chunks hand on: `state`, `carry` or `notes`."""
    each_to_add: str | None = None
    """For a task file that has no `each`: lines that would give it one."""
    lacks: list[str] = []
    """What cannot be had for this task, and why."""
    guess: float = 0
    """The chance that a chain which has gone wrong ends on the right answer, where it has no few states."""
    templates: dict[str, TemplateFacts]


class ExperimentFacts(BaseModel):
    """What a report must know of an experiment."""

    target: float
    report: str | None = None
    baseline: str | None = None
    tasks: dict[str, TaskFacts] = {}
    tot: Tree = Tree()
    got: Graph = Graph()
    layout: str | None = None
    own_prompts: bool = False
    overrides: dict[str, Any] = {}
    """The settings that take the place of a model's own."""
    tokens_per_element: dict[str, float] = {}
    stands_apart: bool = False
    """Whether it has prompts, templates or items of its own."""


class TreeRound(BaseModel):
    """One round of a tree of thoughts."""

    candidates: list[str]
    votes: list[int]
    kept: int


class RecordedTree(CellLabels):
    """The tree of thoughts that Figure 3 shows."""

    item_id: str
    input: str
    outcome: str
    rounds: list[TreeRound]


SOURCES = ("stale_state", "other_field", "neighbour", "lookalike", "example")
"""Where a wrong value may have come from."""


class Slip(NamedTuple):
    """A first wrong step, in terms that let its error be set down at any other step.

    Of a `misread`, `true` and `error` are elements. Of a `wrong_update` they are numbers: the change that the step
    should make, and how far off its value is. A `wrong_answer` stands for a chain whose steps cannot be read, and its
    `true` is how far the last older value is off. `fits` has the errors that each source would give at this step.
    """

    kind: str
    true: str
    error: str
    fits: dict[str, list[str]]
    value: str | None = None
    """The number that the step should have written."""
    modulus: int | None = None
    chance: float | None = None
    """Of a wrong `answer` in a conversation: how often other items' wrong answers would fit its source."""


class ChainOutcome(NamedTuple):
    """One item's outcome, as the horizon is fitted to it."""

    length: int
    outcome: str
    traced: bool = False
    """Whether its steps could be read."""
    first_wrong: int | None = None
    """The first wrong step, where they could."""
    off_by: int | None = None
    """The sign of a whole number's error if that is 1 in size, and otherwise 0."""
    failure: str | None = None
    """The first thing that went wrong in it, if it failed."""
    slip: Slip | None = None
    item_id: str = ""

    @property
    def right(self) -> bool:
        return self.outcome == "correct"

    @property
    def is_only_cut_off(self) -> bool:
        """Whether the token limit ended it before it was seen to go wrong."""
        return self.outcome == "truncated" and self.failure == "cut_off"


class Judged(NamedTuple):
    """One element's result beside its true one. `result_json` is None where it never settled."""

    element: str
    result_json: str | None
    truth_json: str
    right: bool


class MisjudgedSort(BaseModel):
    """One sort of element that a model gets wrong."""

    example: Judged
    wrong: int
    elements: int


class Misjudged(BaseModel):
    """How a model does on elements that are each asked alone, with the sorts that it gets wrong most."""

    elements: int
    wrong: int
    sorts: list[MisjudgedSort]


class StateControl(BaseModel):
    """Whether each of the same rows came right when code kept the state, and when the model did."""

    by_code: list[bool]
    by_the_model: list[bool]


class Tried(BaseModel):
    """A recipe on items of the full length. Calls, tokens and `cost` are for one item, and None where not known."""

    chunk_size: int
    votes: int = 1
    template: str | None
    layout: str
    carry: str | None = None
    """The name of the carry that the search gave it: `notes`, or that of a proposal."""
    condition: str | None = None
    """For a conversation: its policy."""
    each: str | None = None
    """Where it asks for one result for each element: the name of that form."""
    echo: bool | None = None
    examples: int | None = None
    gap: tuple[float, float, float] | None = None
    """Where rows are elements: its accuracy minus that of one row a call, and the two ends of the interval."""
    verdict: str = "open"
    """`confirmed`, `rejected`, or `open` where the items or the budget ran out."""
    items: int
    accuracy: float
    low: float
    high: float
    calls: float | None = None
    tokens: float | None = None
    cost: float | None = None
    reasoning_tokens: float = 0
    mean_length: float | None = None
    """Of its items, where they are the task's own rows."""


class FixFacts(BaseModel):
    """What a search for a fix has tried and found."""

    length: int
    target: float
    largest_chunk: int | None = None
    tried: list[Tried] = []
    surveyed: list[Tried] = []
    """Recipes on the rows that are for choosing. Only where nothing is confirmed can one of them be the best."""
    exhausted: bool = False
    items_needed: int | None = None
    """The fewest rows with which the target can be confirmed, where there are fewer."""
    systematic: float | None = None
    """The share of a chunk's errors that votes did not mend, where that was most of them."""
    single_steps: float | None = None
    """The accuracy with one element a call, where rows were measured so."""
    steered: str | None = None
    """The layout that the probes told the search to keep to."""
    margin: float | None = None
    """Where the target is to stay within this much of one row a call."""
    baseline: Tried | None = None
    """What the user runs today, where it was run on the rows that a recipe was tested on."""
    state_control: StateControl | None = None
    misjudged: Misjudged | None = None
    further_calls: int | None = None
    """What going on would likely take, where the budget ran out."""
    proposed: int | None = None
    """How many proposals could be used, where a proposer was asked."""


class SearchFacts(TaskLabels):
    """What one model's search on one task has found and spent."""

    template: str | None
    layout: str
    chains: list[ChainOutcome] | None = None
    """Those that the horizon was searched with, in this template and layout."""
    on_rows: bool = False
    """Whether its items are a task's own rows."""
    fix: FixFacts | None = None
    exhausted: bool = False
    calls: int = 0
    cost: float | None = None
    skipped: int = 0
    turned: int = 0
    """Items that count as failed because one of their replies is now read otherwise, and the next was never bought."""


class WordingFacts(TaskLabels):
    """All of a recipe file but its numbers, for one way in which a model was asked."""

    template: str | None
    layout: str
    carry: str | None = None
    each: str | None = None
    recipe: dict[str, Any]


class ProbedTrace(TaskLabels):
    """The first item of a cell of probes, with the lines of its faultless trace."""

    length: str
    item_id: str
    lines: list[str]


class StudyFacts(BaseModel):
    """The whole of study.json."""

    seed: int = 0
    is_log: bool = False
    """Whether its replies were recorded elsewhere, so that it has drawn and asked nothing."""
    models: dict[str, ModelFacts]
    experiments: dict[str, ExperimentFacts]
    cotscope: str = ""
    data_hash: str = ""
    dates: dict[str, list[str]] = {}
    """By model, the first and the last day on which it was asked."""
    trees: dict[str, RecordedTree] = {}
    """By experiment, the search that Figure 3 shows."""
    cells: list[CellFacts] = []
    searches: list[SearchFacts] = []
    probed: list[ProbedTrace] = []
    wordings: list[WordingFacts] = []
