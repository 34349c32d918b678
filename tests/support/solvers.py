"""Scripted models. They know the tasks only from the text of a prompt, and share no code with cotscope."""

import json
import re
from decimal import Decimal
from random import Random

KEYWORDS = {
    "count": "Count how often",
    "parity": "whether the letter",
    "cycle": "A ring has five",
    "modular-sum": "Apply each term",
    "word-parity": "whether the word",
    "word-cycle": "The states 1 to 5",
    "stack": "start stack",
    "reverse": "Reverse the list",
    "modular-expression": "Evaluate the formula",
    "odds-first": "Deal the animals",
    "addition": "Add the two",
    "multiplication": "Multiply the two",
    "sort": "insertion sort",
    "counters": "start counters",
    "balance": "Post each transaction",
}


def words(text):
    return [word.strip(" '\"") for word in text.strip("[]").split(",") if word.strip()]


def problem(body):
    """The task, its start and its elements, as the prompt writes them."""
    text = " ".join(message["content"] for message in body["messages"] if message["role"] == "user")
    task = next((name for name, keyword in KEYWORDS.items() if keyword in text), "count")
    head, *lines = body["messages"][-1]["content"].rpartition("\n\n")[2].split("\n")
    start = head.partition(": ")[2]
    if lines and lines[0].startswith("List: "):
        listed = lines[0].removeprefix("List: ")
        return task, start, listed.split() if task == "modular-sum" else words(listed)
    return task, start, [line.partition(". ")[2] for line in lines]


def solve(task, start, elements):
    match task:
        case "count":
            return int(start) + elements.count("a")
        case "parity" | "word-parity":
            return (int(start) + elements.count("a") + elements.count("banana")) % 2 == 0
        case "cycle":
            ups, downs = (sum(map(elements.count, names)) for names in (("1", "up"), ("2", "down")))
            return (int(start) + ups - downs) % 5
        case "modular-sum":
            return sum(map(int, [start, *elements])) % 5
        case "word-cycle":
            return (int(start) + elements.count("forward") - elements.count("backward")) % 5 or 5
        case "stack":
            stack = words(start)
            for operation in elements:
                stack.pop() if operation == "pop" else stack.append(operation.split()[1])
            return stack
        case "reverse":
            return words(start) + list(reversed(elements))
        case "odds-first":
            odd, even = map(words, re.findall(r"\[.*?\]", start))
            shift = len(odd) - len(even)
            return odd + elements[shift::2] + even + elements[1 - shift :: 2]
        case "sort":
            return sorted(map(int, words(start) + elements))
        case "counters":
            values = json.loads(start)
            for name, amount in (element.strip('"').split() for element in elements):
                values[name] += int(amount)
            return json.dumps(values)
        case "balance":
            balance, fees = json.loads(start, parse_float=Decimal).values()
            for amount in map(Decimal, elements):
                overdrawn = amount < 0 > balance + amount
                balance, fees = balance + amount - overdrawn * Decimal("2.5"), fees + overdrawn
            return f'{{"balance": {balance}, "fees": {fees}}}'
    assert re.fullmatch(r"[\d()+*\- ]+", start)
    return eval(start) % 5 if task == "modular-expression" else eval(start)


def perfect(body):
    if body["messages"][-1]["content"].startswith("Judge"):
        return "{Result: 1}"
    return f"I work through it.\n{{Result: {solve(*problem(body))}}}"


def erratic(body):
    """Off by one on a fixed quarter of all prompts, so that tables show whether the right replies were used."""
    answer = solve(*problem(body))
    if Random(json.dumps(body["messages"])).random() < 0.25:
        answer = not answer if isinstance(answer, bool) else answer + 1
    return f"{{Result: {answer}}}"


def counting(body, slips):
    """A trace of `count` that adds one too many wherever `slips(index)`."""
    _, start, letters = problem(body)
    count, lines = int(start), []
    for index, letter in enumerate(letters):
        count += (letter == "a") + slips(index)
        lines.append(f"{index + 1}. {letter} -> count {count}")
    return "\n".join([*lines, f"{{Result: {count}}}"])


def growing(body, horizon=20):
    """A trace of `count` whose risk grows with the step, and the same for the same request. With its usage."""
    rng = Random(json.dumps([body["messages"], body.get("temperature")]))
    text = counting(body, lambda index: rng.random() < 0.693 * ((index + 1) ** 3 - index**3) / horizon**3)
    usage = {"prompt_tokens": len(str(body["messages"])) // 3, "completion_tokens": len(text) // 2}
    return {"choices": [{"finish_reason": "stop", "message": {"role": "assistant", "content": text}}], "usage": usage}
