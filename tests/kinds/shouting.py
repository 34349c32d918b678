"""A toy kind of task, as a newcomer would add one: its task file, its task, its memory, its search and its kind."""

from pathlib import Path

from cotscope import Task
from cotscope.kinds.base import FileFormat, TaskKind
from cotscope.parsing.rows import read_rows
from cotscope.protocols.chunks import chunks_of_size
from cotscope.protocols.loop import Chain, Memory
from cotscope.scores import KindWords
from cotscope.search.fix import FixSearch
from cotscope.tasks.loading.task_files import DataKeys


class Shouting(Task[list[str]]):
    """Each word stands alone, so the answers of the chunks are joined."""

    question = "Write each word in capitals."
    case_sensitive = True

    def __init__(self, name, vocabulary=()):
        self.name, self._vocabulary = name, vocabulary

    def instance(self, rng, length):
        return rng.choices(self._vocabulary, k=length)

    def truth(self, words) -> list[str]:
        return [word.upper() for word in words]


class ShoutingFile(DataKeys):
    columns: dict[str, str]


def load_shouting(keys: ShoutingFile, folder: Path, with_rows: bool) -> Shouting:
    column = keys.columns["word"]
    return Shouting(keys.name, [row.values[column] for row in read_rows(folder / keys.data, [column])])


class Joined(Memory):
    def __init__(self, problem):
        super().__init__(problem)
        self._so_far = []

    async def update(self, ask, call):
        if call.reading.failure:
            return call
        self._so_far = [*self._so_far, *call.reading.value]
        return call._replace(reading=call.reading._replace(value=self._so_far))


class ThreeWordsSearch(FixSearch):
    """Tests one recipe, of a size that the usual search never tries."""

    async def _search(self):
        await self._confirm(self._space.recipe(self._space.wordings[0], 3))


class ShoutingKind(TaskKind):
    file_format = FileFormat(ShoutingFile, load_shouting, own_column="word")
    words = KindWords(per_item="a list of words")
    goes_in_chunks = True

    def chain(self, problem, given, chunk_size, votes):
        return Chain(Joined(problem), chunks_of_size(given, chunk_size), votes)

    def fix_search(self):
        return ThreeWordsSearch

    def description(self):
        return {"name": self.task.name, "from": "shouting"}

    @staticmethod
    def described(facts):
        return Shouting(facts["name"]) if facts["from"] == "shouting" else None
