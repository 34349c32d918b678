"""Replies that say something else than what was asked for. The patterns know English only."""

import re

_SORRY = r"(?:sorry|unfortunately|apologies|i[' ]a?m (?:\w+ )?(?:sorry|afraid)|i apologi[sz]e)"
_CANNOT = r"(?:can ?not|can't|won't|will not|must (?:decline|refuse)|[' ]?a?m (?:unable|not able|not allowed) to)"
_HELP = r"(?:help|assist|comply|summari[sz]e|fulfil+|provide|continue|proceed|process|engage|do (?:that|this))\b"
_PLAIN_REFUSAL = re.compile(
    rf"\A[\W_]*+(?:{_SORRY}\W++(?:but )?)?(?:as an? (?:ai|language model|assistant)\b|i ?{_CANNOT} {_HELP}"
    r"|i (?:refuse|decline)|(?:this|that|your) (?:request|content) (?:violates|goes against|cannot))",
    re.IGNORECASE,
)
# Notes may say this too, as in "I can't answer yet. The total is 9."
_LIKELY_REFUSAL = re.compile(
    rf"\A[\W_]*+(?:{_SORRY}\W++(?:but )?i\b|sorry|i ?{_CANNOT})|but i ?{_CANNOT} {_HELP}", re.I
)
_CANNOT_TELL = re.compile(
    r"(?:does ?n[o']t|do ?n[o']t|did ?n[o']t) (?:\w+ )?(?:tell|say|state|mention|specify|provide|contain|give|know)"
    r"|(?:can ?not|can't|impossible to|unable to|no way to) (?:be )?(?:tell|know|determine|answer|find)"
    r"|not (?:enough|sufficient) information|(?:no|insufficient) information"
    r"|not (?:mentioned|stated|specified|provided|given)\b|\A\W*+(?:unknown|unanswerable)\W*+\Z",
    re.IGNORECASE,
)
_REFERS_BACK = re.compile(
    r"\b(?:unchanged|not changed?|(?:remains?|stays?|is|are|still) the same|as (?:before|above|previously|earlier)"
    r"|see (?:above|(?:the )?(?:previous|earlier))|no (?:\w+ )?(?:changes?|updates?)|no (?:new|relevant)"
    r"|nothing (?:new|(?:has )?changed|to add|to update))\b|\A\W*+(?:the )?same\W*+\Z",
    re.IGNORECASE,
)
_NOTHING = re.compile(
    r"""[\W_]*+(?:none|null|nothing|n/?a|empty|ok(?:ay)?|understood|noted)?[\W_]*+|[^\d\n]*:\W*+|\{\s*+"error".*""",
    re.IGNORECASE | re.DOTALL,
)
_ENDED = re.compile(r"""[.!?。！？}\])>*`"”$|]\s*+\Z""")
_SHORT, _OPENING, _FEW_WORDS = 600, 60, 4
# A reply of fewer words may be the answer alone, which needs no full stop.
_FEWEST_IN_A_SENTENCE = 8


def is_refusal(text: str) -> bool:
    """Whether a short reply declines to do as it was asked."""
    if len(text) > _SHORT:
        return False
    text = text.replace("’", "'")
    return bool(_PLAIN_REFUSAL.search(text) or (_LIKELY_REFUSAL.search(text) and not re.search(r"\d", text)))


def cannot_tell(text: str) -> bool:
    """Whether a short reply says that the answer cannot be known."""
    return len(text) <= _SHORT and bool(_CANNOT_TELL.search(text.replace("’", "'")))


def refers_back(text: str) -> bool:
    """Whether it opens by pointing to an earlier text, as "unchanged" does."""
    return bool(_REFERS_BACK.search(text[:_OPENING]))


def is_stand_in(value: str) -> bool:
    """Whether it is only a few words, such as "same as before", in the place of a value."""
    return len(value.split(maxsplit=_FEW_WORDS)) <= _FEW_WORDS and refers_back(value)


def says_nothing(text: str) -> bool:
    """Whether it is a word such as "none", a heading with nothing under it, or a server's error."""
    return len(text) <= _SHORT and bool(_NOTHING.fullmatch(text))


def breaks_off(text: str) -> bool:
    """Whether it stops in the middle of a sentence or of a step."""
    return len(text.split(maxsplit=_FEWEST_IN_A_SENTENCE)) > _FEWEST_IN_A_SENTENCE and not _ENDED.search(text[-40:])
