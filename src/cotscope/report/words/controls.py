"""What the controls leave open, in words: why they name no cause, and what a gain from chunks shows."""

from cotscope.analysis.causes.controls import Diagnosis
from cotscope.analysis.rules import CONTROLS, PARTS
from cotscope.report.words.conditions import with_conditions_in_words
from cotscope.report.words.figures import points

GAP_LABELS = {"delta_sui": "Δ_SUI"} | {name: name.replace("_", " ") for name in PARTS}


def reason(diagnosis: Diagnosis) -> str | None:
    """Why no cause can be named, as the end of a sentence."""
    cells, base = diagnosis.cells, diagnosis.base
    significant = {name: gap for name, gap in diagnosis.gaps.items() if name in PARTS and gap.significant}
    template = f"+{base.parsed.template}" if base.parsed.template else ""
    missing = [f"{name}-{diagnosis.chunks or 'N'}{template}" for name in CONTROLS if name not in cells]
    match diagnosis.obstacle:
        case "missing_controls" if diagnosis.words.no_controls:
            return diagnosis.words.no_controls

        case "missing_controls" if missing:
            return f'the experiment "{diagnosis.experiment}" lacks {", ".join(missing)}'
        case "missing_controls":
            return "the controls have no items in common, or send the very same prompts"
        case "cut_prompts":
            cut = ", ".join(cell.condition for cell in cells.values() if cell.has_cut_prompts)
            return f"the server seems to have dropped parts of the prompts of {cut}"
        case "unread":
            return f"no answer could be read in {base.facts.unread:,} of its {base.replies:,} replies"
        case "chance":
            return f"no condition is shown to beat chance ({base.facts.chance:.0%}) on {base.n} items"
        case "reasoning":
            return "the steps lie in reasoning text, which the history does not hold"
        case "few_failures":
            return "the accuracy reaches the target, on too few items for its interval to do so"
        case "non_answers":
            rates = [cell.non_answers for cell in cells.values()]
            return f"non-answers range from {min(rates):.0%} to {max(rates):.0%} between the controls"
        case "harm":
            worse, better = next(PARTS[name] for name, gap in significant.items() if gap.value < 0)
            return f"no control is a significant gain over cot, and {worse} does worse than {better}"
        case "few_items" if significant:
            return (
                "one control gains on another, but the gain is not shown to hold against a single chain too, "
                "or when replies without an answer count as right"
            )
        case "few_items":
            return "no control is a significant gain, and none is known to leave the error per step as it is"
    return None


def unexplained_gain(diagnosis: Diagnosis) -> str:
    """That chunks help, and what that leaves open."""
    base = diagnosis.base
    size, gain = base.chunk_size(diagnosis.chunks or 1), points(diagnosis.gaps["delta_sui"])
    if diagnosis.words.gain_without_controls:
        return diagnosis.words.gain_without_controls.format(size=size, gain=gain, length=base.length)
    text = (
        f"Chunks help: sent {size} elements a call with only the state handed on, it "
        f"gains {gain} at length {base.length}."
    )
    if any(cause.cause in ("truncation", "format") for cause in diagnosis.causes):
        return text
    open_question = "It is open whether the shorter list, the shorter context or the old states' absence does that"
    with_history = diagnosis.gaps.get("chunk_size")
    if (
        diagnosis.obstacle in ("missing_controls", "non_answers")
        and with_history
        and with_history.significant
        and with_history.value > 0
    ):
        return (
            f"{text} It gains {points(with_history)} with its earlier steps left in view, so old states need not "
            "go for chunks to help."
        )
    if diagnosis.obstacle in ("missing_controls", "reasoning", "non_answers", "cut_prompts"):
        return f"{text} {open_question}, since {with_conditions_in_words(reason(diagnosis) or '', [])}."
    return f"{text} {open_question}."


def why_open(diagnosis: Diagnosis) -> str | None:
    """The reason why no cause is named, with the number of items that could show one."""
    text, needed = reason(diagnosis), diagnosis.items_needed or 0
    if diagnosis.obstacle in ("chance", "few_items") and needed > diagnosis.base.n:
        return f"{text}; finding a 10-point gap at 80% power takes about {needed:,} items a cell"
    return text
