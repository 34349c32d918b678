import re
import shutil
import sys
import tomllib

import pytest
from ruamel.yaml import YAML

from cotscope import UserError
from cotscope.commands.init import init_study
from cotscope.commands.pipeline_files import fingerprint, pipeline_files, refresh_pipeline
from cotscope.study import load_study
from cotscope.study.pin import write_pin
from tests.support.solvers import problem
from tests.support.studies import FIXTURES, REPOSITORY, sh


def test_the_paper_preset_is_the_papers_scale(tmp_path):
    sh(
        tmp_path,
        "cotscope",
        "init",
        "s",
        "--preset",
        "paper",
        "--model",
        "Qwen/Qwen2.5",
        "--base-url",
        "http://localhost/v1",
    )
    study = load_study(tmp_path / "s")
    shards = [shard for shard in study.shards("qwen2-5") if shard.cell.experiment == "sui"]
    assert (
        sum((shard.stop - shard.start) * study.procedure(shard.cell).most_calls for shard in shards) == 162_000 + 51_000
    )  # with parity's true counts
    assert len(study.designs["scot"].tasks) == 10
    assert sh(tmp_path / "s", "git", "status", "--porcelain") == ""
    assert "src/" not in (tmp_path / "s/dvc.yaml").read_text()


@pytest.mark.lengthy
def test_the_paper_preset_states_the_start_first_and_hands_parity_the_true_count(tmp_path, serve, folder):
    server = serve()
    init_study(tmp_path / "s", "paper", "m", server.url, None)
    study, sui = folder(server.url), YAML(typ="safe").load(tmp_path / "s/params.yaml")["experiments"]["sui"]
    study.params["experiments"] = {"e": sui | {"items": 2, "lengths": [50]}}
    assert set(study.score().items()["outcome"]) == {"correct"}
    starts = {"count": set(), "parity": set(), "cycle": set()}
    for body in server.requests:
        task, start, _ = problem(body)
        assert re.search(rf"(from|position) {start}\b.* Think step by step. End your .* For example", str(body))
        starts[task].add(int(start))
    assert max(starts["parity"]) > 10
    assert set(study.items().query("condition == 'oracle-2'")["task"]) == {"parity"}


@pytest.mark.parametrize("name", ["params.yaml", "README.md", "stages"])
def test_init_never_overwrites(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(UserError, match=f"already has {name}"):
        init_study(tmp_path, "quick", None, None, None)
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [(name, "mine")]


def test_help_imports_nothing_heavy(tmp_path):
    said = sh(tmp_path, sys.executable, "-X", "importtime", "-m", "cotscope", "--help")
    assert "Usage" in said
    imported = {line.rpartition("|")[2].strip() for line in said.splitlines()}
    assert "typer" in imported
    assert not imported & {"prefect", "pandas", "seaborn", "pyarrow", "aiohttp"}


def test_outside_a_study_there_is_one_message(tmp_path):
    assert "cotscope init DIR" in sh(tmp_path, "cotscope", "run", fails=True)


def test_moving_the_pin_keeps_the_rest_of_the_file(tmp_path):
    (path := tmp_path / "pyproject.toml").write_text(
        "[project]\ndependencies = [\n  'cotscope[dask]==0.0.1',  # ours\n  'cotscope-extras',\n]\n"
        "[tool.other]\nrelease = 'theirs'\n[tool.cotscope]\nrelease='0.0.1'\n"
    )
    pin = write_pin(tmp_path)
    read = tomllib.loads(path.read_text())
    assert read["project"]["dependencies"] == [f"cotscope[dask]{pin.requirement[8:]}", "cotscope-extras"]
    assert read["tool"] == {"other": {"release": "theirs"}, "cotscope": {"release": pin.release}}
    assert "# ours" in path.read_text()


def test_every_file_of_the_pipeline_is_listed_as_shipped():
    """A later `pin` replaces only those that are. Add a missing line, and never take one out."""
    shipped = (REPOSITORY / "src/cotscope/commands/presets/shipped.txt").read_text().splitlines()
    assert [line for one in pipeline_files().items() if (line := fingerprint(*one)) not in shipped] == []


def test_pin_replaces_the_pipelines_files_but_not_the_users_edits(tmp_path, capsys):
    for name in ("flows", "stages"):
        shutil.copytree(FIXTURES / "release-0.3.0" / name, tmp_path / name)
    stages = pipeline_files()["dvc.yaml"].replace("cache: false", "cache: true") + "# mine\n"
    (tmp_path / "dvc.yaml").write_text(stages)
    (edited := tmp_path / "stages/generate.py").write_text(edited.read_text() + "# mine\n")
    refresh_pipeline(tmp_path)
    now = {name: (tmp_path / name).read_text() for name in pipeline_files()}
    assert [name for name, text in pipeline_files().items() if now[name] != text] == ["stages/generate.py", "dvc.yaml"]
    assert (now["dvc.yaml"], (tmp_path / "flows/sweep.py").exists()) == (stages, False)
    assert "+    from flows.generate import run_flow" in capsys.readouterr().err
    (tmp_path / "dvc.yaml").write_text(stages.replace("-m stages.score", "-m score"))
    refresh_pipeline(tmp_path)
    assert "+    cmd: python -m stages.score" in capsys.readouterr().err
