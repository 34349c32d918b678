"""Real DVC, real git and real Prefect."""

import re
import shutil

import grimp
import pytest
from ruamel.yaml import YAML

from tests.support.server import free_port
from tests.support.solvers import erratic
from tests.support.studies import REPOSITORY, sh, tables_in


def test_nothing_is_bought_again_whatever_git_and_dvc_do(serve, folder, prefect):
    server = serve(erratic)
    study = folder(server.url, items=4).track()
    study.sh("dvc", "repro")
    old, old_tables = study.commit(), study.tables()
    study.experiment["items"] = 6
    study.sh("dvc", "repro")
    new, new_tables = study.commit(), study.tables()
    study.params["run"]["concurrency"] = 2
    assert "Running stage" not in study.sh("dvc", "repro")
    study.params["run"].clear()
    assert "accuracy.cot" in study.sh("dvc", "metrics", "diff", "--all", old)
    study.sh("dvc", "plots", "show")
    assert "e m count L=6 cot" in (study.root / "dvc_plots/index.html").read_text()

    sh(study.root, "git", "checkout", "--quiet", old)
    sh(study.root, "dvc", "checkout", "--force")
    assert study.tables() == old_tables
    sh(study.root, "dvc", "exp", "run", "-S", "experiments.e.items=6")
    assert (study.tables(), len(server.requests)) == (new_tables, 6)

    sh(study.root, "git", "checkout", "--quiet", "--force", new)
    sh(study.root, "dvc", "exp", "run", "--temp", "-S", "experiments.e.items=9")
    assert len(server.requests) == 9
    study.experiment["items"] = 9
    study.sh("dvc", "repro", "generate")
    assert len(server.requests) == 9


def test_replies_in_a_remote_and_a_clone_that_forgot_to_pull(serve, folder, prefect, tmp_path):
    server = serve(erratic)
    study = folder(server.url, {"api_key_env": "KEY"}).track()
    stages = study.root / "dvc.yaml"
    stages.write_text(re.sub(r"cache: false(\s+persist)", r"cache: true\1", stages.read_text()))
    study.sh("dvc", "remote", "add", "--default", "store", tmp_path / "remote")
    study.sh("dvc", "repro", KEY="secret-key")
    study.commit()
    study.sh("dvc", "push")
    sh(tmp_path, "git", "clone", "--quiet", study.root, clone := tmp_path / "clone")
    assert not (clone / "data/replies/m").exists()
    assert "dvc pull" in sh(clone, "dvc", "repro", fails=True, KEY="secret-key")
    sh(clone, "dvc", "pull")
    shutil.rmtree(clone / "reports")
    sh(clone, "cotscope", "run", "--offline", "--force")
    assert (tables_in(clone), len(server.requests)) == (study.tables(), 10)
    assert sh(clone, "git", "status", "--porcelain") == ""


@pytest.mark.lengthy
def test_without_a_prefect_server_and_with_a_moved_pin_and_a_changed_task(serve, folder):
    server = serve()
    study = folder(server.url, tasks=["custom/balance.py"]).track()
    assert "Run without --offline" in study.sh("cotscope", "run", "--offline", fails=True)
    study.sh("cotscope", "run")
    assert (study.rows()[0]["accuracy"], len(server.requests)) == ("1.0", 10)

    pin = study.root / "pyproject.toml"
    pin.write_text(re.sub(r'release = ".*"', 'release = "0.0.1"', pin.read_text()) + "# moved\n")
    said = study.sh("dvc", "repro", fails=True)
    assert ("pinned to cotscope 0.0.1" in said, f"check that release out in {REPOSITORY}" in said) == (True, True)
    study.sh("cotscope", "pin")
    assert study.sh("cotscope", "run", "--offline").count("Running stage") == 4

    task = study.root / "custom/balance.py"
    task.write_text(task.read_text().replace("account.balance + amount", "account.balance + amount + 1"))
    assert "changed deps" in study.sh("dvc", "status")


@pytest.mark.lengthy
def test_a_mistake_ends_with_one_message(folder):
    study = folder(f"http://127.0.0.1:{free_port()}/v1").track()

    def message(**variables):
        (line,) = [line for line in study.sh("dvc", "repro", fails=True, **variables).splitlines() if "error:" in line]
        return line

    assert "nothing takes a connection" in message()
    study.model["api_key_env"] = "NOT_SET"
    assert "no API key in NOT_SET" in message()
    study.model["max_token"] = 5
    assert 'Did you mean "max_tokens"?' in message()


@pytest.mark.parametrize("stage", ["datasets", "generate", "score", "report"])
def test_a_stage_depends_on_all_the_code_that_it_imports_and_on_no_other(stage):
    spec = YAML(typ="safe").load(REPOSITORY / "dvc.yaml")["stages"][stage]
    deps = [dep.removeprefix("src/").removesuffix(".py").replace("/", ".") for dep in spec.get("do", spec)["deps"]]
    graph = grimp.build_graph("cotscope", "stages", "flows", exclude_type_checking_imports=True, cache_dir=None)
    imported = graph.find_upstream_modules(f"stages.{stage}")
    assert len(imported) > 10
    assert [name for name in imported if not any(f"{name}.".startswith(f"{dep}.") for dep in deps)] == []
    parts = [dep for dep in deps if dep.startswith("cotscope.")]
    assert [part for part in parts if not any(f"{name}.".startswith(f"{part}.") for name in imported)] == []


@pytest.mark.slow
def test_two_branches_merge_as_the_docs_say(serve, folder):
    server = serve(erratic)
    study = folder(server.url, items=2).track()
    base, tips = study.commit(), []
    for length in (7, 8):
        sh(study.root, "git", "checkout", "--quiet", "-b", f"length-{length}", base)
        study.experiment["lengths"] = [length]
        study.sh("dvc", "repro")
        tips.append(study.commit())
    shutil.rmtree(study.root / ".cotscope")
    merge, *rest = re.search(r"```sh\n(git merge.*?)```", (REPOSITORY / "docs/reference/data.md").read_text(), re.S)[
        1
    ].splitlines()
    sh(study.root, "sh", "-c", merge.replace("OTHER", tips[0]), fails=True)
    study.experiment["lengths"] = [7, 8]
    study.sh("sh", "-ec", "\n".join(rest))
    assert ([row["length"] for row in study.rows()], len(server.requests)) == (["7", "8"], 4)
    assert study.sh("git", "status", "--porcelain") == ""
