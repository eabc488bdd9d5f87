"""`search`: the best images for one query."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.labelling import add_rules_option
from visualgebra.cli.options import whole_number
from visualgebra.cli.output import TABLES, write_paths, write_rows
from visualgebra.cli.readings import announce
from visualgebra.cli.selection import Selection, add_selection_options
from visualgebra.errors import log
from visualgebra.index.index import Index
from visualgebra.search.by_facts import find_by_facts
from visualgebra.search.copying import count_copied, require_target
from visualgebra.search.ordering import allowed_rows, how_many
from visualgebra.search.results import Results
from visualgebra.storage.outputs import GALLERY
from visualgebra.workspace.options import Workload

OUTPUTS = {"html": GALLERY}


def add_options(parser: ArgumentParser) -> None:
    add_selection_options(parser)
    add_rules_option(parser)
    add = parser.add_argument
    add("query", metavar="QUERY", help="the query, in quotes")
    add("-k", type=whole_number, metavar="N", help="how many (default: 20, or every match with a threshold)")
    add("--format", choices=[*TABLES, "paths"], default="table", help="how to print the results")
    add("-0", dest="null", action="store_true", help="paths that end in NUL, for xargs -0")
    add("--details", action="store_true", help="add each part's probability, where it was seen, and which were known")
    add("--html", type=Path, metavar="FILE", help="also write a gallery")
    add("--copy-to", type=Path, metavar="DIR", help="also copy the files there, with their subfolders and a manifest")
    add("--link-to", type=Path, metavar="DIR", help="the same, with symbolic links")


def _as_text(known: dict[str, bool]) -> str:
    return "; ".join(name if true else f"NOT {name}" for name, true in known.items())


def _boxes_as_text(boxes: dict[str, tuple[float, ...]]) -> str:
    return "; ".join(f"{name}: {' '.join(f'{side:.2f}' for side in box)}" for name, box in boxes.items())


def _write(arguments: Namespace, index: Index, results: Results) -> None:
    if arguments.format == "paths" or arguments.null:
        as_typed = index.folder == arguments.folder.resolve()
        write_paths(arguments.folder if as_typed else index.folder, results.ids, null=arguments.null)
    else:
        write_rows(arguments.format, ["id", "probability"], results)


def _search(arguments: Namespace, selection: Selection) -> Results:
    """Return the results, and print how the query was read and the notes on them."""
    workspace, k, least = selection.workspace, arguments.k, arguments.min_probability
    index, told = workspace.index, []
    if facts := workspace.facts_alone:
        announce(reading := workspace.read(arguments.query))
        allowed = allowed_rows(index, selection.only, selection.excluded())
        results = find_by_facts(facts, reading.query, index, how_many(k, least), allowed)
    else:
        classifier = workspace.compile(arguments.query)
        announce(workspace.read(arguments.query), told := classifier.notes)
        (least,) = selection.thresholds([classifier])
        only, exclude = selection.only, selection.excluded()
        results = classifier.search(index, k=k, min_probability=least, only=only, exclude=exclude)
    for note in results.notes[len(told) :]:
        log.info("note: %s", note)
    if least is None and (likely := int((results.probabilities >= 0.5).sum())) < len(results):
        log.info(
            "matches: %d of these %d reach 0.5. To list only those, add --min-probability 0.5", likely, len(results)
        )
    return results


def run(arguments: Namespace) -> None:
    targets = {link: path for link, path in ((False, arguments.copy_to), (True, arguments.link_to)) if path}
    for target in targets.values():
        require_target(arguments.images or arguments.folder, target)
    if arguments.null or arguments.format == "paths":
        warn_if_given(
            arguments, "details" if arguments.format == "paths" else "details format", "only paths are printed"
        )
    selection = Selection(arguments, Workload(queries=[arguments.query]))
    selection.workspace.check(arguments.query)
    results = _search(arguments, selection)
    if arguments.html:
        results.to_html(arguments.html)
        log.info("gallery: %s", arguments.html)
    for link, target in targets.items():
        manifest = results.copy_to(target, link=link)
        done = count_copied(manifest)
        log.info("%s %s files to %s, listed in %s", "linked" if link else "copied", f"{done:,}", target, manifest.name)
    if arguments.details and arguments.format != "paths" and not arguments.null:
        table = results.to_frame(details=True)
        if arguments.format != "json":
            table["known"] = table["known"].map(_as_text)
            if "boxes" in table:
                table["boxes"] = table["boxes"].map(_boxes_as_text)
            if "copies" in table:
                table["copies"] = table["copies"].map("; ".join)
        write_rows(arguments.format, list(table.columns), table.itertuples(index=False, name=None))
    else:
        _write(arguments, selection.workspace.index, results)
