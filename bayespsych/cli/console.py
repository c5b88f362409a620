"""Printing that cannot fail."""

import codecs
import io
import os
import sys
import unicodedata

STAND_INS = "bayespsych-stand-in"
# A question mark in place of a minus sign would turn a number round.
SIGNS = {"−": "-", "–": "-", "≤": "<=", "≥": ">=", "∞": "inf"}


def use_stand_ins() -> None:
    """Where the terminal's encoding lacks a letter, print it without its accent, or else a question mark."""
    codecs.register_error(STAND_INS, _stand_in)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors=STAND_INS)


def _stand_in(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    plain = unicodedata.normalize("NFKD", letter).encode("ascii", "ignore").decode()
    return SIGNS.get(letter, plain or "?"), error.start + 1


def say(text: str) -> None:
    """Print, and go on if nobody is reading, as after ``| head``."""
    try:
        print(text, flush=True)
    except BrokenPipeError:
        stop_printing()


def stop_printing() -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
