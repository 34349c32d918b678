"""Task files with an `each`, and a scripted model that answers one element at a time."""

import json
import re
from decimal import Decimal
from random import Random

from ruamel.yaml import YAML

from tests.support.server import completion

SIGNS = {"We get": 1, "We pay": -1, "We refund": -1}
TOPICS = {"parcel": "delivery", "money": "refund", "code": "pin"}
LEDGER = {
    "name": "book",
    "data": "book.jsonl",
    "columns": {"input": "events", "truth": "closing", "start": "opening"},
    "kind": "decimal",
    "prompt": "From {{ start }}:\n{{ list }}\nEnd with Result: the balance",
    "each": {"prompt": "By how much does each event change the balance?", "kind": "decimal", "combine": "sum"},
}
MESSAGES = {
    "name": "topics",
    "data": "topics.csv",
    "columns": {"element": "text", "truth": "category"},
    "each": {"prompt": "Which topic is each message about?", "kind": "text", "choices": list(TOPICS.values())},
}


def events(rng, count):
    return [f"{rng.choice(list(SIGNS))} ${rng.randrange(1, 9999)}.25." for _ in range(count)]


def change(event):
    words, amount = event.removesuffix(".").split(" $")
    return SIGNS[words] * Decimal(amount)


def topic(message):
    return next(label for word, label in TOPICS.items() if word in message)


def saved(folder, keys):
    folder.mkdir(parents=True, exist_ok=True)
    YAML().dump(keys, folder / f"{keys['name']}.yaml")
    return folder / f"{keys['name']}.yaml"


def ledger(folder, rows=80, length=12, **keys):
    rng, lines = Random(0), []
    for _ in range(rows):
        listed = events(rng, length)
        changes = [float(change(one)) for one in listed]
        lines.append(json.dumps({"opening": 100, "events": listed, "changes": changes, "closing": 100 + sum(changes)}))
    path = saved(folder, LEDGER | keys)
    (folder / "book.jsonl").write_text("\n".join(lines))
    return path


def messages(folder, rows=900, **keys):
    """Sorted by label, as such files often are."""
    path = saved(folder, MESSAGES | keys)
    lines = [f"Where is my {word} number {n},{label}" for word, label in TOPICS.items() for n in range(rows // 3)]
    (folder / "topics.csv").write_text("\n".join(["text,category", *lines]))
    return path


def elements_in(body):
    """Those of the last turn, or None where the call asks for no result for each."""
    first, last = body["messages"][0]["content"], body["messages"][-1]["content"]
    if "RESULT" not in first:
        return None
    last = last.rpartition("\n\n")[2]
    return [last] if "one element" in first else re.findall(r"^\d+\. (.*)", last, re.MULTILINE)


def reader(result=lambda element, body: change(element), damage=lambda lines: lines, otherwise="Result: 0", slip=0):
    """`damage` gets the lines of a reply to several elements. `slip` is added to each state that the model keeps."""

    def behave(body):
        elements, first = elements_in(body), body["messages"][0]["content"]
        if elements is None:
            text = otherwise(body) if callable(otherwise) else otherwise
        elif "one element" in first:
            text = str(result(elements[0], body))
        else:
            start = re.search(r"^Start: (.*)", body["messages"][-1]["content"].rpartition("\n\n")[2], re.MULTILINE)
            state, lines = start and Decimal(start[1]), []
            for number, element in enumerate(elements, 1):
                line = f"{number}. {f'{element} -> ' * ('ELEMENT ->' in first)}{result(element, body)}"
                if start:
                    state += result(element, body) + slip
                    line += f", so far: {state}"
                lines.append(line)
            text = damage(lines)
        if isinstance(text, dict):
            return text
        text = text if isinstance(text, str) else "\n".join(text)
        return completion(text, usage=(len(str(body["messages"])) // 4, len(text) // 4))

    return behave
