"""Telling the user how a query was read."""

from collections.abc import Sequence

from visualgebra.english.reading import DID_YOU_MEAN, Reading
from visualgebra.errors import log
from visualgebra.language.printing import shorten


def announce(reading: Reading, notes: Sequence[str] = (), name: str = "query") -> None:
    """Print the query as it was read, then what else it may have meant, then its own notes and any other `notes`."""
    log.info("%s: %s", name, shorten(reading.query, 500))
    remark_on(reading, notes)


def remark_on(reading: Reading, notes: Sequence[str] = ()) -> None:
    """Print what `announce` does, but for the query itself, where a command's result shows that."""
    for offer in reading.offers:
        log.info("%s", offer)
    for note in dict.fromkeys([*reading.notes, *notes]):
        if not note.startswith(DID_YOU_MEAN):
            log.info("note: %s", note)
