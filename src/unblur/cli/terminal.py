"""Lines for people. They go to standard error, which leaves standard output to `--json`."""

import sys


def printable(text: str) -> str:
    """One line with no control characters, so that a file's name cannot steer the terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    say(f"unblur: {text}")
