"""The `unblur` command: picks the subcommand, and turns every error into one line."""

import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module

import typer

from unblur.cli.terminal import complain
from unblur.errors import InputError
from unblur.startup import put_off_full_collections

SUBCOMMANDS = ("simulate", "score", "bench", "serve")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run the command, and exit with its status. Without `arguments`, this process is its own."""
    if arguments is None:
        put_off_full_collections()
    # As an exception, the signal passes through every `finally` that removes a partial file.
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    typed = sys.argv
    sys.argv = [*typed[:1], *(typed[1:] if arguments is None else arguments)]
    try:
        status = _run()
    finally:
        sys.argv = typed
        signal.signal(signal.SIGTERM, previous)
    if arguments is None:
        with suppress(OSError, AttributeError):  # a closed stream is left to Python's own exit
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(status)  # everything is tidy by now, and unloading PyTorch takes long
    sys.exit(status)


def _run() -> int:
    module, name = "deblur", "unblur"
    if sys.argv[1:] and sys.argv[1] in SUBCOMMANDS:
        module = sys.argv.pop(1)
        name = f"unblur {module}"
    try:
        command = typer.main.get_command(import_module(f"unblur.cli.{module}").app)
        # Windows leaves wildcards to programs, and Typer expands them only in what it reads itself.
        return command.main(None, name, standalone_mode=False) or 0
    except typer.TyperException as error:
        complain(f"{error.format_message()} (see {name} --help)")
        return error.exit_code
    except InputError as error:
        complain(str(error))
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except OSError as error:
        complain(str(error))
        return 1
    except Exception as error:
        complain(f"unexpected {type(error).__name__}: {error}")
        return 1
