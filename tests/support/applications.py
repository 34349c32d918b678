"""Four prompts as applications have them, each with rows and a scripted model that fails on a long list.

The models read only the prompts, and share no code with cotscope.
"""

import json
import re
from collections import Counter
from random import Random

from tests.support.server import completion

LIMIT = 12

RATING = """\
name: rating
data: rows.jsonl
columns: {input: reviews, truth: mean, fields: [Product Name], length: words}
kind: decimal
tolerance: 0.01
prompt: |
  Reviews of {{ product_name }}:
  {{ list }}
  What is the mean rating? Reply as JSON.
answer: {json: mean}
carry:
  start: {sum: 0, count: 0}
  prompt: |
    Totals so far: {{ state }}
    {{ list }}
    Reply as JSON: {"state": the new totals}
  answer: {json: state}
  finish: |
    Totals: {{ state }}
    What is the mean rating of {{ product_name }}?
"""
WINNER = """\
name: winner
data: rows.jsonl
columns: {input: ballots, truth: winner}
kind: text
prompt: |
  Ballots:
  {{ list }}
  Report who won.
request:
  tools: [{type: function, function: {name: report, parameters: {type: object, properties: {who: {type: string}}}}}]
  tool_choice: required
answer: {tool: report, json: who}
"""
STOCK = """\
name: stock
data: rows.jsonl
columns: {input: events, truth: closing, start: opening}
kind: list
prompt: |
  In stock: {{ start }}
  {{ list }}
  What is in stock now?
request:
  response_format: {type: json_schema, json_schema: {name: stock, schema: {type: object}}}
answer: {json: stock}
"""
ERRORS = """\
name: errors
data: rows.jsonl
columns: {input: lines, truth: most}
kind: text
prompt: |
  {{ list }}
  Which service comes up most in this log? End with {Result: its name}.
"""
PROPOSAL = {
    "start": {"tally": {}},
    "prompt": 'Totals so far: {{ state }}\n{{ list }}\nReply as {"state": …}',
    "finish": "Totals: {{ state }}\nReport who won.",
}


def write(folder, task, count, seed=0, name="rows.jsonl"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "task.yaml").write_text(task)
    rng, draw = Random(seed), {"rating": _rating, "winner": _winner, "stock": _stock, "errors": _errors}
    rows = [draw[task.split()[1]](rng, rng.randint(20, 30)) for _ in range(count)]
    (folder / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return rows


def _rating(rng, size):
    stars = [rng.randint(1, 5) for _ in range(size)]
    product = rng.choice(["007", "{{ list }} kettle", "1.50", "lamp"])
    row = {"reviews": [f"- {one} stars" for one in stars], "mean": round(sum(stars) / size, 2)}
    return row | {"Product Name": product, "words": 100 * size}


def _names(rng, size):
    while True:
        names = rng.choices(["ada", "bo", "cy", "di", "ed", "flo", "gus"], k=size)
        (first, most), (_, next_most) = Counter(names).most_common(2)
        if most > next_most:
            return [f"- {name}" for name in names], first


def _winner(rng, size):
    return dict(zip(("ballots", "winner"), _names(rng, size), strict=True))


def _errors(rng, size):
    return dict(zip(("lines", "most"), _names(rng, size), strict=True))


def _stock(rng, size):
    events = [f"- {rng.choice(['add', 'remove'])} {rng.choice('pqrstuvw')}" for _ in range(size)]
    return {"opening": ["p"], "events": events, "closing": _after(["p"], [event[2:] for event in events])}


def _after(stock, events):
    for verb, thing in map(str.split, events):
        stock = sorted({*stock, thing} if verb == "add" else set(stock) - {thing})
    return stock


def model(body, keeps_notes=True):
    """It is right on up to LIMIT elements a call, and wrong on more."""
    prompt = body["messages"][-1]["content"]
    if "<carry>" in prompt:
        unfit = {**PROPOSAL, "prompt": "{{ state }} {{ list }} {{ __import__('os') }}"}
        return "".join(f"<carry>{text}</carry>" for text in ("{oops", json.dumps(unfit), json.dumps(PROPOSAL)))
    elements = re.findall(r"^- (.*)", prompt, re.MULTILINE)
    lost, totals = len(elements) > LIMIT, re.search(r"^Totals(?: so far)?: (.*)", prompt, re.MULTILINE)
    state = json.loads(totals[1]) if totals else {}
    if "In stock" in prompt:
        assert body["response_format"]["type"] == "json_schema"
        text = json.dumps({"stock": ["z"] if lost else _after(json.loads(prompt.split("\n")[0][9:]), elements)})
    elif "sum" in state or "rating" in prompt:
        total = state.get("sum", 0) + sum(int(one[0]) for one in elements) + 7 * lost
        count = state.get("count", 0) + len(elements)
        text = json.dumps({"state": {"sum": total, "count": count}} if "so far" in prompt else {"mean": total / count})
    else:
        noted = re.search(r"^TALLY (.*)", prompt, re.MULTILINE)
        tally = Counter(json.loads(noted[1]) if noted else state.get("tally", {})) + Counter(elements)
        tally["nobody"] += 99 * lost
        if "<notes>" in prompt or "so far:" in prompt:
            assert "tools" not in body
            notes = f"Well. <notes>TALLY {json.dumps(tally if keeps_notes else {'nobody': 1})}</notes>"
            text = notes if "<notes>" in prompt else json.dumps({"state": {"tally": tally}})
        elif "tools" in body:
            function = {"name": "report", "arguments": json.dumps({"who": tally.most_common(1)[0][0]})}
            return completion(None, "tool_calls", tool_calls=[{"id": "1", "type": "function", "function": function}])
        else:
            text = f"{{Result: {tally.most_common(1)[0][0]}}}"
    return completion(text, usage=(sum(len(message["content"]) for message in body["messages"]) // 3, 20))
