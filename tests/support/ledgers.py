"""A scripted bookkeeper for the example ledger, whose errors grow with the list. It shares no code with cotscope."""

import json
import re
import shutil
from decimal import Decimal
from random import Random

from tests.support.server import completion
from tests.support.studies import REPOSITORY

EXAMPLE = REPOSITORY / "examples/ledger"


def change(event):
    amount = Decimal(re.search(r"\$(\d+\.\d+)", event)[1])
    return 0 if "cancelled" in event else -amount if event.startswith(("We", "The bank")) else amount


def balances(opening, events):
    return [opening := opening + change(event) for event in events]


def bookkeeper(body, risk=lambda events: max(0, len(events) - 12) / 25, steps=False):
    prompt = body["messages"][-1]["content"]
    events, rng = [line for line in prompt.split("\n") if "$" in line], Random(str(body["messages"]))
    states = balances(Decimal(re.search(r"balance of (-?[\d.]+) dollars", prompt)[1]), events)
    if rng.random() < risk(events):
        states = states[:2] + [state + 1 for state in states[2:]]
    lines = [
        f"{number}. {event} Now ${state:,}" for number, (event, state) in enumerate(zip(events, states, strict=True), 1)
    ]
    usage = sum(len(message["content"]) for message in body["messages"]) // 3, 20
    return completion(
        "\n".join([*(lines if steps else ["Done."]), f'```json\n{{"balance": {states[-1]}}}\n```']), usage=usage
    )


def rows_of(path):
    return [json.loads(line, parse_float=Decimal) for line in path.read_text().splitlines()]


def with_ledger(study, rows=12, old="", new="", states=False):
    """Put the example into a study, with its first rows and one change to its task file."""
    text, lines = (EXAMPLE / "ledger.yaml").read_text(), (EXAMPLE / "ledger.jsonl").read_text().splitlines()[:rows]
    assert old in text
    if states:
        text = text.replace("start: opening", "start: opening, states: after")
        lines = [
            f'{line[:-1]}, "after": [{", ".join(map(str, balances(row["opening"], row["events"])))}]}}'
            for line, row in zip(lines, rows_of(EXAMPLE / "ledger.jsonl"), strict=False)
        ]
    (study.root / "custom/ledger.yaml").write_text(text.replace(old, new, 1))
    (study.root / "custom/ledger.jsonl").write_text("\n".join(lines))
    study.experiment.update(tasks=["custom/ledger.yaml"], lengths=None, items=None)
    return study


def example_in(folder):
    shutil.copytree(EXAMPLE, folder, dirs_exist_ok=True)
    return folder
