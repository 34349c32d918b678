"""Keep a user's rows, and all that holds their text, out of git and in DVC's cache."""

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from cotscope.errors import UserError, note
from cotscope.files import atomically, ignore_in_git
from cotscope.kinds.loading import data_file_of
from cotscope.study import Study
from cotscope.study.pin import FILE as PIN_FILE
from cotscope.tasks.loading.task_files import SUFFIXES

_REPORTS_WITH_TEXT = ["reports/index.html", "reports/diagnosis.md", "reports/answers.txt", "reports/recipes"]
_WITH_TEXT = ["data", *_REPORTS_WITH_TEXT]
_ONLY_HERE = (
    "Your rows, the replies and the page are kept out of git, in DVC's cache. They exist only on this machine until "
    "you run `dvc remote add --default NAME URL` and `dvc push`."
)


def keep_rows_out_of_git(study: Study) -> None:
    """For a study that `init` made. Rows that are already committed are the user's choice, and stay as they are."""
    root = study.layout.root
    if not ((root / PIN_FILE).is_file() and (root / "dvc.yaml").is_file() and (root / ".git").exists()):
        return
    rows = [name for name in _files_of_rows(study) if not _git(root, "ls-tree", "HEAD", "--", name)]
    if not rows:
        return
    # DVC would do that only once a stage has ended well.
    ignore_in_git(root, _WITH_TEXT)
    _git(root, "rm", "-r", "--cached", "--force", "--quiet", "--ignore-unmatch", "--", *_WITH_TEXT, *rows)
    _cache_outputs(root / "dvc.yaml")
    if new := [name for name in rows if not (root / f"{name}.dvc").exists()]:
        _dvc_add(root, new)
    if not _has_remote(root):
        note(_ONLY_HERE)


def _files_of_rows(study: Study) -> list[str]:
    names: list[str] = []
    for experiment in study.params.experiments.values():
        names += experiment.inputs.values()
        for task in (Path(name) for name in experiment.tasks if name.lower().endswith(SUFFIXES)):
            names.append(os.path.normpath(task.parent / data_file_of(study.layout.root / task)))
    return list(dict.fromkeys(names))


def _cache_outputs(file: Path) -> None:
    """The reports without text stay in git. An output is cached whole or not at all, so `reports` is split."""
    yaml = YAML()
    yaml.indent(mapping=2, sequence=4, offset=2)
    pipeline = yaml.load(file)
    stages: list[Any] = [stage.get("do", stage) for stage in pipeline["stages"].values()]
    outputs = [(stage, out) for stage in stages for out in stage.get("outs", []) if isinstance(out, dict)]
    has_changed = False
    for stage, out in outputs:
        ((path, options),) = out.items()
        if path == "reports":
            stage["outs"].remove(out)
            stage["outs"] += [*_REPORTS_WITH_TEXT, {"reports/answers.json": {"cache": False}}]
            has_changed = True
        elif path.startswith("data/") and options.get("cache") is False:
            options["cache"] = has_changed = True
    if has_changed:
        pipeline.yaml_set_start_comment("Whatever holds the text of your rows is in DVC's cache, and not in git.")
        with atomically(file) as scratch:
            yaml.dump(pipeline, scratch)


def _dvc_add(root: Path, names: list[str]) -> None:
    command = [sys.executable, "-m", "dvc", "add", "--quiet", "--", *names]
    done = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"`dvc add {' '.join(names)}` failed in {root}: {done.stderr.strip()}")


def _has_remote(root: Path) -> bool:
    return any("remote" in path.read_text(encoding="utf-8") for path in root.glob(".dvc/config*"))


def _git(root: Path, *arguments: str) -> str:
    return subprocess.run(["git", *arguments], cwd=root, capture_output=True, text=True, check=False).stdout
