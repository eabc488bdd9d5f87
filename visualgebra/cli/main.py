"""The `visualgebra` command: results on stdout, everything else on stderr, and no traceback for a user's error."""

import gc
import logging
import os
import sys
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from visualgebra.cli.parser import parse_arguments
from visualgebra.common.terminal import printable
from visualgebra.errors import VisualgebraError, VisualgebraWarning, is_out_of_memory, log

USER_ERROR, CRASHED, INTERRUPTED, CLOSED_PIPE = 2, 70, 130, 141


def _say(text: str) -> None:
    print(printable(text, lines=True), file=sys.stderr)


class _Notes(logging.Handler):
    """Prints the log on stderr, but for a note that was printed as a warning already."""

    def __init__(self) -> None:
        super().__init__()
        self.warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if record.getMessage().removeprefix("note: ") not in self.warned:
            _say(record.getMessage())


@contextmanager
def _reporting(*, quiet: bool) -> Iterator[None]:
    """Print the log and each distinct warning on stderr."""
    handler, level = _Notes(), log.level
    log.addHandler(handler)
    log.setLevel(logging.WARNING if quiet else logging.INFO)

    def show(message: object, *_: object, **__: object) -> None:
        if str(message) not in handler.warned:
            handler.warned.add(str(message))
            _say(f"warning: {message}")

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", VisualgebraWarning)
            warnings.showwarning = show
            yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command line, and return its exit status."""
    try:
        arguments = parse_arguments(sys.argv[1:] if argv is None else argv)
        if arguments.outputs:
            from visualgebra.cli.guard import check_outputs

            check_outputs(arguments, arguments.outputs)
        with _reporting(quiet=arguments.quiet):
            status = arguments.run(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the last flush, at exit, would complain
        return CLOSED_PIPE
    except KeyboardInterrupt:
        _say("interrupted: the photos embedded so far are kept. A file that was being downloaded will start again")
        return INTERRUPTED
    except (VisualgebraError, OSError) as error:
        _say(f"error: {error}")
        return USER_ERROR
    except Exception as error:  # Python would exit with 1, which `equiv` gives for "not equivalent"
        if is_out_of_memory(error):
            _say("error: the GPU ran out of memory: close what else is using it, or use --device cpu")
            return USER_ERROR
        traceback.print_exc()
        return CRASHED
    return int(status or 0)


def run() -> NoReturn:
    """Run the process's own command line, and exit."""
    gc.set_threshold(100_000)  # importing torch makes a million objects, and none is garbage
    if hasattr(sys.stdout, "reconfigure"):
        # A pipe gets UTF-8 and a file name's own bytes; a terminal gets whatever it can show.
        if sys.stdout.isatty():
            sys.stdout.reconfigure(errors="backslashreplace")
        else:
            sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")
    status = main()
    gc.freeze()  # nor need they be collected on the way out
    sys.exit(status)
