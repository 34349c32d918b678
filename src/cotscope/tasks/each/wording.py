"""The words of a call that asks for one result for each element."""

from collections.abc import Sequence

from cotscope.messages import Message, assistant, user
from cotscope.parsing.values import from_json, to_json
from cotscope.tasks.each.combining import Total
from cotscope.tasks.each.results import on_one_line
from cotscope.tasks.each_form import Choice, Combine, Each, Instructions

SO_FAR = "so far:"
"""Comes before the running state, in the control in which the model keeps it."""
_KINDS = {
    "int": "a whole number",
    "decimal": "a number",
    "bool": "true or false",
    "text": "plain text",
    "list": "a JSON list on one line",
    "record": "a JSON object on one line",
}
_STATES = {
    "sum": "the sum",
    "count": "the number of true ones",
    "mean": "the sum and the count",
    "min": "the least",
    "max": "the greatest",
    "last": "the latest",
    "join": "the list",
}


def instructions_for(each: Each) -> Instructions:
    """What follows the user's own prompt."""
    if each.instructions:
        return each.instructions
    line = "ELEMENT -> RESULT" if each.echo else "RESULT"
    terms = ["ELEMENT is that element, word for word."] if each.echo else []
    terms.append(_what_a_result_is(each))
    if each.model_keeps_state and each.combine:
        line += f", {SO_FAR} STATE"
        terms.insert(0, _what_the_state_is(each.combine))
    several = f'The elements are numbered. Reply with one line for each, as "3. {line}", and nothing else.'
    one = "You are given one element. Reply with its RESULT alone."
    return Instructions(one=f"{one} {terms[-1]}", several=" ".join([several, *terms]))


def is_alone(each: Each, elements: Sequence[str]) -> bool:
    """Whether a call asks for a result alone, with no number."""
    return len(elements) == 1 and not each.model_keeps_state


def laid_out(each: Each, elements: Sequence[str], state: object = None) -> str:
    if is_alone(each, elements):
        return on_one_line(elements[0])
    lines = [f"{number}. {on_one_line(element)}" for number, element in enumerate(elements, 1)]
    return "\n".join([f"Start: {to_json(state)}", *lines] if each.model_keeps_state else lines)


def example_turns(each: Each, alone: bool) -> list[Message]:
    """The examples in the shape of the call that follows them, since a small model copies their shape."""
    pairs = [(one.element, from_json(one.result_json)) for one in each.examples]
    if alone:
        return [turn for given, result in pairs for turn in (user(on_one_line(given)), assistant(on_one_line(result)))]
    if not pairs:
        return []
    total = Total(each.combine) if each.model_keeps_state and each.combine else None
    asked = [f"Start: {to_json(total.state)}"] if total else []
    answered = []
    for number, (element, result) in enumerate(pairs, 1):
        asked.append(f"{number}. {on_one_line(element)}")
        line = f"{asked[-1]} -> {on_one_line(result)}" if each.echo else f"{number}. {on_one_line(result)}"
        if total:
            total.add([result])
            line += f", {SO_FAR} {to_json(total.state)}"
        answered.append(line)
    return [user("\n".join(asked)), assistant("\n".join(answered))]


def _what_a_result_is(each: Each) -> str:
    fields = f", with the keys {', '.join(to_json(name) for name, _ in each.fields)}" if each.fields else ""
    sentences = [f"RESULT is {_KINDS[each.kind]}{fields}{', or null if there is none' * each.may_be_null}."]
    for field in dict.fromkeys(choice.field for choice in each.choices):
        subject = to_json(field) if field else "Each of its members" if each.kind == "list" else "It"
        sentences.append(f"{subject} is one of these:{_listed([one for one in each.choices if one.field == field])}")
    return "\n".join(sentences)


def _listed(choices: Sequence[Choice]) -> str:
    names = [on_one_line(from_json(choice.value_json)) for choice in choices]
    if not any(choice.meaning or "," in name for choice, name in zip(choices, names, strict=True)):
        return f" {', '.join(names)}."
    meanings = [f": {choice.meaning}" if choice.meaning else "" for choice in choices]
    return "".join(f"\n- {name}{meaning}" for name, meaning in zip(names, meanings, strict=True))


def _what_the_state_is(combine: Combine) -> str:
    of = to_json(combine.field) if combine.field else "the results"
    by = f" for each {to_json(combine.by)}, as one JSON object" if combine.by else ""
    return f"STATE is {_STATES[combine.operation]} of {of} up to that line{by}, going on from the start."
