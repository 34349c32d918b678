"""Mistakes that the user can mend, and how they are told."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from copy import copy
from difflib import get_close_matches
from functools import cache
from typing import Any, Literal, NamedTuple, Self


class Key(NamedTuple):
    """A setting, or with no name its whole section. A study calls it by its path, and a notebook by its argument."""

    section: Literal["model", "experiment", "run"]
    name: str = ""


REMOVED = ...
"""In an `Edit`, the value of a setting that is to go."""


class Edit(NamedTuple):
    """A change to a model's settings. A study writes it as YAML, and a notebook as arguments."""

    settings: dict[str, Any]

    def written(self, as_arguments: bool) -> str:
        return " and ".join(
            f"{name}={value!r}" if as_arguments else f"`{name}: {json.dumps(value)}`"
            for name, value in self.settings.items()
            if value is not REMOVED
        )

    def in_words(self, as_arguments: bool) -> str:
        written = self.written(as_arguments)
        removed = " and ".join(name for name, value in self.settings.items() if value is REMOVED)
        if not written:
            return f"Remove {removed}"
        verb = "Pass" if as_arguments else "Write"
        return f"{verb} {written} in place of {removed}" if removed else f"{verb} {written}"


Place = str | Key
"""A file, a row or a setting."""
MODEL = Key("model")
_AS_ARGUMENTS = {"model": "model"}


class UserError(Exception):
    """A mistake that the user can mend. Its message names the cause and the fix, and is shown without a traceback.

    The message is the places of `location`, outermost first, and then the parts, among which there may be keys.

    >>> print(UserError("must be 1 or more.", at="items").within("params.yaml"))
    params.yaml: items: must be 1 or more.
    """

    status = 1
    location: tuple[Place, ...] = ()
    sections: Mapping[str, str] = {}
    """What the nearest caller calls each section of the settings. Left unnamed, keys read as a function's arguments."""

    def __init__(self, *parts: object, at: Place | None = None) -> None:
        super().__init__(*parts)
        self.location = (at,) if at else ()

    def __str__(self) -> str:
        return ": ".join(filter(None, [*map(self._word, self.location), "".join(map(self._word, self.args))]))

    def within(self, place: Place) -> Self:
        moved = copy(self)
        moved.location = (place, *self.location)
        return moved

    def worded(self, **sections: str) -> Self:
        named = copy(self)
        named.sections = {**sections, **self.sections}
        return named

    def _word(self, part: object) -> str:
        if isinstance(part, Key):
            section = self.sections.get(part.section, _AS_ARGUMENTS.get(part.section))
            return ".".join(filter(None, (section, part.name)))
        return part.in_words(as_arguments="model" not in self.sections) if isinstance(part, Edit) else str(part)


class Interrupted(UserError):
    """The user pressed Ctrl-C."""

    status = 130


@contextmanager
def at(place: Place) -> Iterator[None]:
    """Put the file, key or row in front of any mistake found inside."""
    try:
        yield
    except UserError as error:
        raise error.within(place) from None


@contextmanager
def naming(**sections: str) -> Iterator[None]:
    """Say what these sections of the settings are called, for any mistake found inside."""
    try:
        yield
    except UserError as error:
        raise error.worded(**sections) from None


def model_in_params(slug: str) -> dict[str, str]:
    """The sections as a study names them while it asks this model."""
    return {"model": f"models.{slug}", "run": "run"}


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the program with one message on a mistake, an interrupt or a file that cannot be used."""
    try:
        yield
    except UserError as error:
        note(f"error: {error}")
        sys.exit(error.status)
    except OSError as error:
        sys.exit(f"error: {error}. Stored replies are safe; mend that and run again.")
    except KeyboardInterrupt:
        print("Interrupted. Run again to go on from here.", file=sys.stderr)
        sys.exit(Interrupted.status)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(str(name).lower(), names, n=1)
    hint = f' Did you mean "{close[0]}"?' if close and close[0] != name else ""
    return f'unknown {what} "{name}".{hint} Choose from: {", ".join(names) or "(none)"}.'


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


@cache
def note_once(message: str) -> None:
    """For what is found anew each time that a file is read."""
    note(message)


def printable(text: str) -> str:
    """Text from a file, a server or a model must not steer the terminal."""
    return "".join(sign if sign.isprintable() or sign in "\n\t" else repr(sign)[1:-1] for sign in text)
