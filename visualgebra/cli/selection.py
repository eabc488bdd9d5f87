"""What `search` and `tag` share: which images to consider, and from which probability they match."""

from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from visualgebra.cli.options import (
    add_detections_option,
    add_predicted_option,
    add_workspace_options,
    open_workspace,
    share,
)
from visualgebra.errors import DataError, VisualgebraError, log
from visualgebra.language.printing import shorten
from visualgebra.search.audit.sheet import Sheet, read_sheet
from visualgebra.tables.id_lists import read_id_list
from visualgebra.workspace.options import Workload

if TYPE_CHECKING:
    from visualgebra.classifier import Classifier
    from visualgebra.evaluation.held_out import Evaluation
    from visualgebra.search.audit.estimate import Estimate


def add_selection_options(parser: ArgumentParser) -> None:
    """Add the workspace's options, and those that choose the images and the threshold."""
    add_workspace_options(parser)
    add_predicted_option(parser)
    add_detections_option(parser)
    add = parser.add_argument_group("selection").add_argument
    cut = parser.add_mutually_exclusive_group().add_argument
    cut("--min-probability", type=share, metavar="P", help="count as a match from this probability up")
    cut("--precision", type=share, metavar="P", help="choose that threshold, by an audit or held-out labels")
    add("--audit", type=Path, action="append", metavar="FILE", help="a filled-in sample from `audit`; may repeat")
    add("--only", type=Path, metavar="IDS", help="a file of the ids to consider")
    add("--exclude", type=Path, metavar="IDS", help="a file of ids to pass over")
    add("--unlabelled", action="store_true", help="pass over the labelled images")


class Selection:
    """The images and thresholds that a command line chooses.

    The options are checked and the lists read at once, so that a mistake does not cost an hour of embedding.
    """

    def __init__(self, arguments: Namespace, workload: Workload) -> None:
        has_precision = arguments.precision is not None
        if has_precision and not (arguments.labels or arguments.audit):
            raise VisualgebraError("--precision is measured on answers: give --labels too, or --audit")
        if has_precision and arguments.detections and not arguments.audit:
            raise VisualgebraError(
                "held-out labels measure the model alone: with --detections, --precision needs --audit"
            )
        self.arguments = arguments
        self.measured = has_precision or bool(arguments.audit)  # so each query has its own threshold
        needs_model = self.measured or (arguments.unlabelled and not arguments.labels)  # whatever the queries are
        uses_labels = not arguments.predicted or has_precision or arguments.unlabelled
        workload = replace(workload, only_those=not needs_model)
        self.workspace = open_workspace(arguments, workload, uses_seed=has_precision, uses_labels=uses_labels)
        self.audits = {path: read_sheet(path) for path in arguments.audit or ()}
        self.only, self.exclude = (path and read_id_list(path) for path in (arguments.only, arguments.exclude))

    def excluded(self) -> list[str] | None:
        """Return the ids to pass over."""
        return [*(self.exclude or ()), *self.workspace.labelled_ids()] if self.arguments.unlabelled else self.exclude

    def thresholds(self, classifiers: "list[Classifier]") -> list[float | None]:
        """Return the probability from which an image matches each query: by its audit, or else by the labels."""
        if not self.measured:
            return [self.arguments.min_probability] * len(classifiers)
        queries = [str(each.query) for each in classifiers]
        for path, sheet in self.audits.items():
            if not any(map(sheet.covers, queries)):
                raise DataError(f"{path} is an audit of another query: {shorten(sheet[0].query) if sheet else 'none'}")
        sheet = Sheet(row for each in self.audits.values() for row in each)
        unaudited = [each.query for each in classifiers if not sheet.covers(str(each.query))]
        evaluation = None
        if unaudited and self.arguments.precision is not None:
            from visualgebra.workspace.model_cache import cached_evaluation

            if (labels := self.workspace.labels) is None:
                raise DataError(f"--precision needs --labels, or an audit of {shorten(str(unaudited[0]))} too")
            evaluation = cached_evaluation(self.workspace.algebra, self.workspace.index, labels, unaudited)
            log.info("note: a precision from labels holds only if they are a fair sample. To draw one, use `audit`")
        thresholds: list[float | None] = []
        failures = []
        for classifier in classifiers:
            try:
                if sheet.covers(str(classifier.query)):
                    thresholds.append(self._by_audit(classifier.estimate(self.workspace.index, sheet)))
                elif evaluation is not None:
                    thresholds.append(self._by_labels(evaluation, unaudited.index(classifier.query)))
                else:
                    thresholds.append(self.arguments.min_probability)
            except DataError as error:
                failures.append(str(error))
        if failures:
            raise DataError("\n".join(failures))
        return thresholds

    def _by_labels(self, evaluation: "Evaluation", position: int) -> float:
        found, name = evaluation.threshold(self.arguments.precision, position), shorten(evaluation.names[position])
        log.info("%s: threshold %.3f gives precision %.2f at recall %.2f, %s", name, *found, evaluation.basis)
        return found.probability

    def _by_audit(self, estimate: "Estimate") -> float | None:
        precision = self.arguments.precision
        least = self.arguments.min_probability if precision is None else estimate.threshold(precision)
        found = f"{estimate.count:,} images match"
        if least is not None:
            found += f"; threshold {least:.3f} gives precision {estimate.precision(least):.2f}"
            found += f" at recall {estimate.recall(least):.2f}"
        log.info(
            "%s: in the whole folder %s, by the audit's %d answers", shorten(estimate.query), found, estimate.answers
        )
        for note in estimate.notes:
            log.warning("note: %s", note)
        return least
