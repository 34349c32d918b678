"""The papers' own figures. They never share a column with a measured one."""

import csv
from functools import cache
from importlib.resources import files

TITLES = {
    "sui": '"Why do LLMs fail at arithmetic logic? A diagnosis of limits on sequential computation"',
    "scot": '"Supervised Chain of Thought"',
}
FOUND_TEMPLATE = "over 90% at level R, and 84% at CS"


@cache
def quoted(paper: str) -> dict[tuple[str, str, str, str], str]:
    """Accuracy as printed, by model, condition, task and length."""
    rows = csv.DictReader((files("cotscope.report") / "quoted.csv").read_text(encoding="utf-8").splitlines())
    return {
        (row["model"], row["condition"], row["task"], row["length"]): row["accuracy"]
        for row in rows
        if row["paper"] == paper
    }
