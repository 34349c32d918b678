"""The papers' own figures. They never share a column with a measured one."""

import csv
from functools import cache
from importlib.resources import files

TITLES = {
    "sui": '"Why do LLMs fail at arithmetic logic? A diagnosis of limits on sequential computation"',
    "scot": '"Supervised Chain of Thought"',
}
FOUND_TEMPLATE = "over 90% on regular tasks, and 84% on context-sensitive ones"


@cache
def quoted(paper: str, table: int | None = None) -> dict[tuple[str, str, str, str], str]:
    """Accuracy as printed, by model, condition, task and length: from one of the paper's tables, or from all."""
    rows = csv.DictReader((files("cotscope.report") / "quoted.csv").read_text(encoding="utf-8").splitlines())
    return {
        (row["model"], row["condition"], row["task"], row["length"]): row["accuracy"]
        for row in rows
        if row["paper"] == paper and table in (None, int(row["table"]))
    }
