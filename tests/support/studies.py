"""Studies in temporary folders, run through the library or through real DVC."""

import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
from ruamel.yaml import YAML

from cotscope.commands.init import init_study
from cotscope.report import write_reports
from cotscope.scoring import score_study
from cotscope.study import load_study
from cotscope.study.datasets import write_datasets
from cotscope.sweep import generate

REPOSITORY = Path(__file__).parents[2]
FIXTURES = REPOSITORY / "tests" / "fixtures"
GIT_IDENTITY = {
    f"GIT_{who}_{what}": text
    for who in ("AUTHOR", "COMMITTER")
    for what, text in (("NAME", "tests"), ("EMAIL", "tests@example.invalid"))
}


class Folder:
    def __init__(self, root, url="http://127.0.0.1:9/v1", model=None, run=None, **experiment):
        self.root = root
        self.experiment = {"tasks": ["count"], "lengths": [6], "items": 10, "conditions": ["cot"]} | experiment
        self.model = {"name": "scripted", "base_url": url} | (model or {})
        self.params = {"seed": 0, "models": {"m": self.model}, "experiments": {"e": self.experiment}, "run": run or {}}
        self.save()

    def save(self):
        (self.root / "custom").mkdir(parents=True, exist_ok=True)
        YAML().dump(json.loads(json.dumps(self.params)), self.root / "params.yaml")
        return self

    def track(self):
        (self.root / "params.yaml").unlink()
        (self.root / "custom").rmdir()
        init_study(self.root, "quick", None, None, None)
        return self.save()

    def load(self):
        return load_study(self.save().root)

    def generate(self):
        study = self.load()
        write_datasets(study.designs, study.params.seed, study.layout.datasets)
        for model in study.params.models:
            generate(load_study(self.root, stored=True), model, None)
        return self

    def score(self):
        score_study(load_study(self.generate().root, stored=True), self.root / "data/scores")
        return self

    def report(self):
        write_reports(self.score().root / "data/scores", self.root / "reports")
        return self

    def items(self, table="items"):
        return pd.read_parquet(self.root / f"data/scores/{table}.parquet")

    def outcomes(self):
        return self.score().items()[["condition", "item_id", "answer", "outcome"]].to_numpy().tolist()

    def rows(self, name="cells", experiment="e"):
        return read_csv(self.root / "reports" / experiment / f"{name}.csv")

    def tables(self):
        return tables_in(self.root)

    def sh(self, *command, **options):
        return sh(self.save().root, *command, **options)

    def commit(self):
        self.sh("git", "add", "--all")
        self.sh("git", "commit", "--quiet", "--message", "Run")
        return self.sh("git", "rev-parse", "HEAD").strip()


def read_csv(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def tables_in(root):
    paths = [path for path in (root / "reports").rglob("*") if path.suffix in (".md", ".csv", ".tex", ".json")]
    assert paths
    return {str(path.relative_to(root)): path.read_bytes() for path in paths}


def environment(**more):
    return os.environ | {"PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])} | more


def sh(folder, *command, fails=False, **variables):
    """Gives everything that the command printed."""
    command = list(map(str, command))
    done = subprocess.run(
        command, cwd=folder, env=environment(**variables), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )
    assert bool(done.returncode) == fails, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout
