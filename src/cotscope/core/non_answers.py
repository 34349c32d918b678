"""Replies that say something else than what was asked for. The patterns know English only."""

import re

_LEAD = (
    r"\A[\W_]*+(?:(?:sorry|unfortunately|apologies|i[' ]a?m (?:\w+ )?(?:sorry|afraid)|i apologi[sz]e)\W++(?:but )?)?"
)
_CANNOT = r"(?:can ?not|can't|won't|will not|must (?:decline|refuse)|[' ]?a?m (?:unable|not able|not allowed) to)"
_REFUSAL = re.compile(
    rf"{_LEAD}(?:as an? (?:ai|language model|assistant)\b|(?:i|we) ?{_CANNOT}|i (?:refuse|decline)"
    rf"|(?:this|that|your) (?:request|content) (?:violates|goes against|cannot))"
    r"|\A[\W_]*+(?:sorry|i[' ]a?m (?:\w+ )?sorry|i apologi[sz]e)\b",
    re.IGNORECASE,
)
_CANNOT_TELL = re.compile(
    r"(?:does ?n[o']t|do ?n[o']t|did ?n[o']t) (?:\w+ )?(?:tell|say|state|mention|specify|provide|contain|give|know)"
    r"|(?:can ?not|can't|impossible to|unable to|no way to) (?:be )?(?:tell|know|determine|answer|find)"
    r"|not (?:enough|sufficient) information|(?:no|insufficient) information"
    r"|not (?:mentioned|stated|specified|provided|given)\b|\A\W*+(?:unknown|unanswerable)\W*+\Z",
    re.IGNORECASE,
)
_SUBJECT = r"(?:(?:the|my|our) )?(?:(?:notes|summary|state|totals|everything|it)\W++(?:(?:is|are|remains?|stays?) )?)?"
_EARLIER = r"(?:the )?(?:same )?as (?:before|above|previously|earlier)|see (?:above|(?:the )?(?:previous|earlier))"
_NO_CHANGE = (
    r"(?:remains? |still )?(?:unchanged|(?:the )?same)|no (?:new )?(?:changes?|updates?|information)"
    r"|nothing (?:new|(?:has )?changed|to add|to update)"
)
_REFERS_BACK = re.compile(
    rf"\A[\W_]*+{_SUBJECT}(?:(?:{_EARLIER})\b|(?:{_NO_CHANGE})(?: (?:needed|required|from|since|to|in)\b[^\d.:\n]*+)?"
    r"(?:[.,;!]|[\W_]*+\Z))",
    re.IGNORECASE,
)
_NOTHING = re.compile(r"[\W_]*+(?:none|null|nothing|n/?a|empty|ok(?:ay)?)?[\W_]*+", re.IGNORECASE)
_ENDED = re.compile(r"""[.!?。！？}\])>*`"”$|]\s*+\Z""")
_SHORT = 600
# A reply of fewer words may be the answer alone, which needs no full stop.
_FEWEST_IN_A_SENTENCE = 8


def is_refusal(text: str) -> bool:
    """Whether a short reply opens by declining."""
    return len(text) <= _SHORT and bool(_REFUSAL.search(text.replace("’", "'")))


def cannot_tell(text: str) -> bool:
    """Whether a short reply says that the answer cannot be known."""
    return len(text) <= _SHORT and bool(_CANNOT_TELL.search(text.replace("’", "'")))


def refers_back(text: str) -> bool:
    """Whether it stands for an earlier text, as "unchanged" does, in place of repeating that."""
    return bool(_REFERS_BACK.search(text[:_SHORT]))


def says_nothing(text: str) -> bool:
    return len(text) <= _SHORT and bool(_NOTHING.fullmatch(text))


def breaks_off(text: str) -> bool:
    """Whether it stops in the middle of a sentence or of a step."""
    return len(text.split(maxsplit=_FEWEST_IN_A_SENTENCE)) > _FEWEST_IN_A_SENTENCE and not _ENDED.search(text[-40:])
