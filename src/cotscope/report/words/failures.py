"""What goes wrong in a model's failed chains, in words."""

from cotscope.analysis.failures import Failures
from cotscope.report.words.figures import counted, listed
from cotscope.scores import TaskFacts

# Each ends a sentence about some chains, and has a few words for a table.
KINDS = {
    "misread": ("misread, skip or repeat an element", "misreads elements"),
    "wrong_update": ("write a wrong state", "writes wrong states"),
    "stopped_early": ("stop before the end", "stops early"),
    "ran_on": ("run on past the end", "runs on"),
    "cut_off": ("hit the token limit or the context", "is cut off"),
    "wrong_result": ("give another result than their steps", "misstates its result"),
    "format": ("hold no result that can be read", "no readable result"),
    "empty": ("are empty", "empty replies"),
    "broke_off": ("stop in mid-sentence, as if cut off", "replies break off"),
    "cannot_tell": ("say that the answer cannot be told", "says that it cannot tell"),
    "refused": ("are refused", "refuses"),
    "illegal_move": ("make an illegal move", "illegal moves"),
    "dropped": ("ask for a fact that is no longer sent", "the fact is dropped"),
    "overlooked": ("miss a fact that is sent", "overlooks the fact"),
    "missing": ("leave results out of their list", "leaves results out"),
    "extra": ("give too many results", "gives too many results"),
    "shifted": ("give results that have slipped out of their places", "results shift"),
    "misjudged": ("give a wrong result for an element", "misjudges elements"),
    "wrong_answer": ("go wrong in a way that their steps do not show", ""),
}
_MOST_KINDS = 3


def what_goes_wrong(failures: Failures, task: TaskFacts, baseline: str | None) -> str:
    shares = list(failures.shares.items())
    parts = [
        f"{share.value:.0%} ({100 * share.low:.0f} to {100 * share.high:.0f}) {KINDS[kind][0]}"
        for kind, share in shares[:_MOST_KINDS]
    ]
    if rest := shares[_MOST_KINDS:]:
        parts.append(f"{sum(share.value for _, share in rest):.0%} fail in other ways")
    shortest, longest = failures.lengths
    chains = counted(shares[0][1].n, task.words.failed)
    # A log may give no lengths.
    if longest:
        lengths = task.words.one_length if shortest == longest else task.words.lengths
        chains += " " + lengths.format(f"{shortest:,}", f"{longest:,}")
    chains += f" under {baseline}" if baseline else ""
    return f"Of {chains}, by what goes wrong first, {listed(parts)}."
