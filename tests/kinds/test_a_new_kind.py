"""A kind of task takes one file and one entry."""

import json
from collections import Counter

from cotscope import Solver, Task
from cotscope.kinds import KINDS, TaskKind
from cotscope.protocols.chunks import chunks_of_size
from cotscope.protocols.loop import Chain, Memory
from cotscope.scores import KindWords


class Shouting(Task[list[str]]):
    """Each word stands alone, so the answers of the chunks are joined."""

    name = "shouting"
    question = "Write each word in capitals."
    case_sensitive = True

    def instance(self, rng, length):
        return rng.choices(["ada", "bo", "cy"], k=length)

    def truth(self, words) -> list[str]:
        return [word.upper() for word in words]


class Joined(Memory):
    def __init__(self, problem):
        super().__init__(problem)
        self._so_far = []

    async def update(self, ask, call):
        if call.reading.failure:
            return call
        self._so_far = [*self._so_far, *call.reading.value]
        return call._replace(reading=call.reading._replace(value=self._so_far))


class ShoutingKind(TaskKind):
    words = KindWords(per_item="a list of words")
    goes_in_chunks = True

    def chain(self, problem, given, chunk_size, votes):
        return Chain(Joined(problem), chunks_of_size(given, chunk_size), votes)


def four_at_most(body):
    words = json.loads(body["messages"][-1]["content"].rpartition("Input: ")[2])
    return f"{{Result: {json.dumps([word.upper() for word in words[:4]])}}}"


def test_it_is_searched_reported_and_shipped(serve, folder, monkeypatch):
    monkeypatch.setitem(KINDS, Shouting, ShoutingKind)
    server = serve(four_at_most)
    study = folder(server.url, tasks=["custom/own.py"], lengths=[12], conditions=None, search="fix", target=0.8)
    (study.root / "custom/own.py").write_text(f"import sys\nclass Own(sys.modules[{__name__!r}].Shouting): ...")
    (answer,) = json.loads((study.report().root / "reports/answers.json").read_text())
    assert (answer["fix"]["confirmed"], answer["fix"]["chunk_size"]) == (True, 4)
    assert "tokens a list of words" in " ".join((study.root / "reports/answers.txt").read_text().split())
    with Solver.load(study.root / answer["fix"]["recipe"], task=Shouting, store=False) as solver:
        assert Counter(solver.solve(["ada", "bo"] * 15).answer) == {"ADA": 15, "BO": 15}
