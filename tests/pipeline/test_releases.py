"""What a release stored must open in every later one, and be enough: no key or prompt may drift.

tests/fixtures/format-1 was written by a scripted model, for every task under every protocol.
tests/fixtures/release-0.2.0 was too, with searches, probes and a task from data.
release-0.3.0 has carries, a puzzle and conversations, and the stages and flows that all three releases copied.
Never write them anew. Each program uses only names that its release's docs show.
"""

import gzip
import json
import re
import shutil
import sys
from random import Random

import pandas as pd
import pytest
from ruamel.yaml import YAML

from cotscope import Model
from cotscope.report import write_reports
from cotscope.scoring import score_study
from cotscope.store.keys import Requests
from cotscope.study import load_study
from cotscope.sweep import generate
from tests.support import applications
from tests.support.agents import clerk
from tests.support.solvers import counting, perfect
from tests.support.studies import FIXTURES, read_csv, sh
from tests.tasks.test_puzzles import player

RELEASE = FIXTURES / "release-0.1.0"
SECOND = FIXTURES / "release-0.2.0"
THIRD = FIXTURES / "release-0.3.0"


def test_a_key_is_the_hash_that_the_docs_describe():
    """printf '%s' '[{"name":"m","revision":null},{"max_tokens":4096,"temperature":0.0},[],"item",0]' | sha256sum"""
    assert Requests(Model(name="m")).make([], 0, "item").key == "d6ac67f6f466e2deb7f7460bc0f4f26d"


@pytest.mark.parametrize("half", ["record", "journal"])
def test_a_study_of_format_1_opens_whole(tmp_path, monkeypatch, half):
    shutil.copy(FIXTURES / "format-1/params.yaml", tmp_path)
    shutil.copytree(
        FIXTURES / "format-1" / half, tmp_path / {"record": "data/replies", "journal": ".cotscope/journal"}[half]
    )
    for packed in tmp_path.glob(".cotscope/journal/*/*.gz"):
        packed.with_suffix("").write_bytes(gzip.decompress(packed.read_bytes()))
    monkeypatch.setenv("COTSCOPE_OFFLINE", "1")
    study = load_study(tmp_path)
    for model in study.params.models:
        generate(study, model, None)
    score_study(study, tmp_path / "scores")
    expected = read_csv(FIXTURES / "format-1/outcomes.csv")
    assert pd.read_parquet(tmp_path / "scores/items.parquet")[list(expected[0])].to_dict("records") == expected


def test_a_program_written_against_the_first_release_runs(serve, folder, tmp_path):
    def behave(body):
        if "Add the two numbers" in (prompt := body["messages"][-1]["content"]):
            return f"{{Result: {sum(json.loads(prompt.rpartition(': ')[2]))}}}"
        return counting(body, lambda _: False) if "Count how often" in str(body["messages"]) else perfect(body)

    server = serve(behave)
    said = sh(tmp_path, sys.executable, RELEASE / "program.py", server.url, folder(server.url).score().root)
    assert said.endswith("11 names work\n")


def assert_holds(now, was):
    """Every released key has its released value. A later release may add keys."""
    if isinstance(was, dict):
        for key, value in was.items():
            assert_holds(now[key], value)
    elif isinstance(was, list):
        for one, other in zip(now, was, strict=True):
            assert_holds(one, other)
    else:
        assert now == was


@pytest.fixture
def second_release(tmp_path, monkeypatch):
    """The study of 0.2.0, scored offline from its record or from its journal."""

    def scored(half):
        shutil.copytree(SECOND, tmp_path, dirs_exist_ok=True)
        shutil.copytree(SECOND / half, tmp_path / {"record": "data/replies", "journal": ".cotscope/journal"}[half])
        monkeypatch.setenv("COTSCOPE_OFFLINE", "1")
        study = load_study(tmp_path)
        for model in study.params.models:
            generate(study, model, None)
        score_study(study, tmp_path / "data/scores")
        return tmp_path

    return scored


@pytest.mark.lengthy
def test_the_second_releases_journal_gives_its_outcomes_answers_and_recipes(second_release):
    root = second_release("journal")
    expected = pd.read_csv(SECOND / "expected/outcomes.csv")
    assert pd.read_parquet(root / "data/scores/items.parquet")[list(expected)].to_csv() == expected.to_csv()
    write_reports(root / "data/scores", root / "reports")
    for name in ("answers.json", "diagnosis.json"):
        was, now = (json.loads((folder / name).read_bytes()) for folder in (SECOND / "expected", root / "reports"))
        if name == "answers.json":
            # That release counted a row twice where both a search and a condition had run it.
            assert (was[1]["horizon"]["chains"], now[1]["horizon"]["chains"]) == (48, 24)
            assert was[1]["horizon"]["low"] < now[1]["horizon"]["length"] < was[1].pop("horizon")["high"]
        else:
            # Its verdicts and numbers stay, and its sentences are now those of the answer.
            was = [{key: value for key, value in one.items() if key not in ("finding", "advice")} for one in was]
        assert_holds(now, was)
    for path in (SECOND / "recipes").iterdir():
        was, now = (json.loads(one.read_bytes()) for one in (path, root / "reports/recipes" / path.name))
        assert now | {"cotscope": "0.2.0"} == was


@pytest.mark.lengthy
def test_the_second_releases_program_runs_and_its_recipes_buy_nothing(second_release, serve):
    root = second_release("record")
    shutil.copytree(SECOND / "solver-journal", root / "solved/.cotscope/solver")
    said = sh(root, sys.executable, "program.py", serve().url)
    assert said.endswith("13 names work, and the recipes bought 0 calls\n")


def third_releases_models(body):
    models = {"clerk": clerk, "app": applications.model, "player": lambda body: player(body, Random(0))}
    return models.get(body["model"], perfect)(body)


@pytest.mark.lengthy
def test_the_third_releases_program_runs_and_its_recipes_buy_nothing(serve, tmp_path):
    shutil.copytree(THIRD, tmp_path, dirs_exist_ok=True)
    shutil.copytree(THIRD / "solver-journal", tmp_path / "solved/.cotscope/solver")
    assert sh(tmp_path, sys.executable, "program.py", serve(third_releases_models).url).endswith("bought 0 calls\n")


@pytest.mark.lengthy
@pytest.mark.parametrize("release", [FIXTURES / "format-1", SECOND, THIRD], ids=["0.1.0", "0.2.0", "0.3.0"])
def test_a_released_study_runs_after_pin_and_buys_only_the_corrections(serve, folder, prefect, release):
    server = serve(third_releases_models)
    study = folder().track()
    shutil.rmtree(study.root / "flows")
    for name in ("flows", "stages"):
        shutil.copytree(THIRD / name, study.root / name, dirs_exist_ok=True)
    shutil.copytree(release, study.root, dirs_exist_ok=True)
    shutil.copytree(release / "record", study.root / "data/replies")
    study.params = YAML(typ="safe").load(release / "params.yaml")
    for model in study.params["models"].values():
        model["base_url"] = server.url
    pin = study.root / "pyproject.toml"
    pin.write_text(re.sub(r'release = ".*"', 'release = "0.1.0"', pin.read_text()))
    assert ("will buy nothing" in study.sh("cotscope", "pin")) == (release != THIRD)
    study.sh("cotscope", "run")
    expected = pd.read_csv(next(release.rglob("outcomes.csv")), dtype=str, keep_default_na=False)
    # Only the prompts of conversations were corrected.
    is_kept = study.items()["task"] != "orders"
    assert study.items()["outcome"][is_kept].tolist() == expected["outcome"][is_kept].tolist()
    assert {body["model"] for body in server.requests} == ({"clerk"} if release == THIRD else set())
