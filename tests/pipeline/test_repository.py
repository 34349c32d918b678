"""This repository and its wheel, as a newcomer meets them."""

import shutil

import pandas as pd
import pytest
from ruamel.yaml import YAML

from tests.support.studies import REPOSITORY, read_csv, sh


def shrink(root):
    """Another seed, and only a few calls to the first model."""
    params = YAML().load(root / "params.yaml")
    params["seed"] += 1
    params["models"] = dict(list(params["models"].items())[:1])
    design = {"tasks": ["count"], "lengths": [4], "items": 2, "conditions": ["cot+correct", "ssq-2+correct"]}
    params["experiments"] = {"sui": design | {"report": "sui"}}
    YAML().dump(params, root / "params.yaml")


@pytest.mark.lengthy
def test_a_forced_rebuild_needs_no_model_and_changes_no_byte(clone, tmp_path):
    shutil.rmtree(clone / "reports")
    said = sh(clone, "dvc", "repro", "--force", COTSCOPE_CACHE=str(tmp_path / "weights"), HF_HUB_OFFLINE="1")
    assert "nothing to ask" in said
    assert not (tmp_path / "weights").exists()
    assert sh(clone, "git", "status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.live
def test_another_seed_runs_the_embedded_model(clone, prefect):
    before = len(pd.read_parquet(clone / "data/replies/smol-360m"))
    shrink(clone)
    # The committed replies would serve again, since a merged model's keys hold no item.
    (clone / "params.yaml").write_text((clone / "params.yaml").read_text().replace("merge: true", "merge: false"))
    sh(clone, "dvc", "repro")
    assert [row["n"] for row in read_csv(clone / "reports/sui/cells.csv")] == ["2", "2"]
    assert len(pd.read_parquet(clone / "data/replies/smol-360m")) >= before + 4


@pytest.mark.live
def test_the_wheel_makes_a_study_that_runs(tmp_path, prefect):
    uv, programs = REPOSITORY / "uvw", tmp_path / "environment/bin"
    sh(REPOSITORY, uv, "build", "--quiet", "--wheel", "--out-dir", tmp_path)
    sh(
        REPOSITORY,
        uv,
        "export",
        "--quiet",
        "--frozen",
        "--no-emit-project",
        "--no-hashes",
        "-o",
        tmp_path / "locked.txt",
    )
    sh(tmp_path, uv, "venv", "--quiet", "environment")
    (wheel,) = tmp_path.glob("*.whl")
    sh(tmp_path, uv, "pip", "install", "--quiet", "--python", programs / "python", "--constraint", "locked.txt", wheel)
    sh(
        tmp_path,
        programs / "cotscope",
        "init",
        "study",
        "--preset",
        "quick",
        "--model",
        "HuggingFaceTB/SmolLM2-135M-Instruct",
    )
    assert wheel.name in (tmp_path / "study/pyproject.toml").read_text()
    shrink(tmp_path / "study")
    sh(tmp_path / "study", programs / "cotscope", "run")
    assert len(read_csv(tmp_path / "study/reports/sui/cells.csv")) == 2
    assert (tmp_path / "study/reports/index.html").exists()
