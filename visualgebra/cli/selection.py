"""What `search` and `tag` share: which images to consider, and from which probability they match."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from visualgebra.cli.options import add_session_options, share
from visualgebra.errors import DataError, VisualgebraError, log
from visualgebra.index.importing import read_id_list
from visualgebra.language.printing import shorten
from visualgebra.session import Session

if TYPE_CHECKING:
    from visualgebra.classifier import Classifier


def add_selection_options(parser: ArgumentParser) -> None:
    add_session_options(parser)
    add = parser.add_argument_group("selection").add_argument
    cut = parser.add_mutually_exclusive_group().add_argument
    cut("--min-probability", type=share, metavar="P", help="count as a match from this probability up")
    cut("--precision", type=share, metavar="P", help="choose that threshold, on held-out labels, for this precision")
    add("--only", type=Path, metavar="IDS", help="a file of the ids to consider")
    add("--exclude", type=Path, metavar="IDS", help="a file of ids to pass over")
    add("--unlabelled", action="store_true", help="pass over the labelled images")


def announce(classifier: "Classifier", name: str = "query") -> None:
    log.info("%s: %s", name, shorten(str(classifier.query), 500))
    for note in classifier.notes:
        log.info("note: %s", note)


class Selection:
    """The options are checked and the lists read at once, so that a mistake does not cost an hour of embedding."""

    def __init__(self, arguments: Namespace, session: Session) -> None:
        if arguments.precision is not None and not arguments.labels:
            raise VisualgebraError("--precision is measured on labelled images: give --labels too")
        self.arguments, self.session = arguments, session
        self.only, self.exclude = (path and read_id_list(path) for path in (arguments.only, arguments.exclude))

    def excluded(self) -> list[str] | None:
        return [*(self.exclude or ()), *self.session.labelled_ids()] if self.arguments.unlabelled else self.exclude

    def thresholds(self, classifiers: "list[Classifier]") -> list[float | None]:
        session, precision = self.session, self.arguments.precision
        if precision is None or session.labels is None:
            return [self.arguments.min_probability] * len(classifiers)
        evaluation = session.algebra.evaluate(session.index, session.labels, [each.query for each in classifiers])
        thresholds: list[float | None] = []
        failures = []
        for position, name in enumerate(map(shorten, evaluation.names[: len(classifiers)])):
            try:
                found = evaluation.threshold(precision, position)
                log.info("%s: threshold %.3f gives precision %.2f at recall %.2f, %s", name, *found, evaluation.basis)
                thresholds.append(found.probability)
            except DataError as error:
                failures.append(str(error))
        if failures:
            raise DataError("\n".join(failures))
        return thresholds
