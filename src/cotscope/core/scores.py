"""What the score stage tells the report beside its parquet files: the types of data/scores/study.json."""

from typing import Any

from pydantic import BaseModel

from cotscope.core.params import Graph, Tree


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


class CellLabels(BaseModel):
    model: str
    experiment: str
    task: str
    length: str
    condition: str


class CellFacts(CellLabels):
    chance: float
    distinct_calls: int | None = None
    served_models: list[str] = []
    cut_prompts: int = 0
    oversize: int = 0
    skipped: list[str] = []
    """The items that are left out, because a request keeps failing."""
    chunks: list[ChunkResults] = []
    steps_read: list[int] = []
    """By position, as is `steps_right`."""
    steps_right: list[int] = []


class ModelFacts(BaseModel):
    """For replies that were recorded elsewhere, only the name is known."""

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
    writes: str
    reconstructed: bool


class TaskFacts(BaseModel):
    level: str | None
    state_count: int | None
    templates: dict[str, TemplateFacts]


class ExperimentFacts(BaseModel):
    target: float
    report: str | None = None
    tasks: dict[str, TaskFacts] = {}
    tot: Tree = Tree()
    got: Graph = Graph()
    layout: str | None = None
    own_prompts: bool = False


class TreeRound(BaseModel):
    candidates: list[str]
    votes: list[int]
    kept: int


class RecordedTree(CellLabels):
    item_id: str
    input: str
    outcome: str
    rounds: list[TreeRound]


class StudyFacts(BaseModel):
    seed: int | None
    models: dict[str, ModelFacts]
    experiments: dict[str, ExperimentFacts]
    cotscope: str = ""
    data_hash: str = ""
    dates: dict[str, list[str]] = {}
    """By model, the first and the last day on which it was asked."""
    trees: dict[str, RecordedTree] = {}
    """By experiment, the search that Figure 3 shows."""
    cells: list[CellFacts] = []
