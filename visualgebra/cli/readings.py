"""Telling the user how a query was read."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from visualgebra.english.reading import DID_YOU_MEAN, Reading
from visualgebra.errors import log, warn
from visualgebra.language.printing import shorten

if TYPE_CHECKING:
    from visualgebra.classifier import Classifier
    from visualgebra.logic.book import Rule


def announce(reading: Reading, notes: Sequence[str] = (), name: str = "query") -> None:
    """Print a query as it was read, and then the remarks on it."""
    log.info("%s: %s", name, shorten(reading.query, 500))
    remark_on(reading, notes)


def remark_on(reading: Reading, notes: Sequence[str] = ()) -> None:
    """Print what else a query may have meant, then its own notes and any other `notes`."""
    for offer in reading.offers:
        log.info("%s", offer)
    for note in dict.fromkeys([*reading.notes, *notes]):
        if not note.startswith(DID_YOU_MEAN):
            log.info("note: %s", note)


def remark_on_rule(name: str, rule: "Rule[Classifier] | Rule[Reading]") -> None:
    """Print a rule's notes under its name. Those on how it was read are warnings, as they are in Python."""
    reading = rule.checked if isinstance(rule.checked, Reading) else rule.checked.informed.reading
    doubts = [*rule.notes, *reading.notes, *reading.offers]
    for doubt in doubts:
        warn(f"{name}: {doubt}")
    for note in rule.checked.notes:
        if note not in doubts:
            log.info("note: %s: %s", name, note)
