"""Mistakes that the user can mend, and how they are told."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class UserError(Exception):
    """Its message names the cause and the fix, and is shown without a traceback."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Put the file, key or row in front of any mistake found inside."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{place}: {error}") from None


@contextmanager
def plain_errors() -> Iterator[None]:
    """End the program with one message on a mistake, an interrupt or a file that cannot be used."""
    try:
        yield
    except UserError as error:
        sys.exit(printable(f"error: {error}"))
    except OSError as error:
        sys.exit(f"error: {error}. Stored replies are safe; mend that and run again.")
    except KeyboardInterrupt:
        print("Interrupted. Run again to go on from here.", file=sys.stderr)
        sys.exit(130)


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    names = list(known)
    close = get_close_matches(str(name).lower(), names, n=1)
    hint = f' Did you mean "{close[0]}"?' if close and close[0] != name else ""
    return f'unknown {what} "{name}".{hint} Choose from: {", ".join(names) or "(none)"}.'


def note(message: str) -> None:
    print(printable(message), file=sys.stderr, flush=True)


def printable(text: str) -> str:
    """Text from a file, a server or a model must not steer the terminal."""
    return "".join(sign if sign.isprintable() or sign in "\n\t" else repr(sign)[1:-1] for sign in text)
