"""The matches as a table, as files or as a command, and the model."""

import io
import os
import shlex
import subprocess

from visualgebra.common.terminal import write_csv
from visualgebra.errors import VisualgebraError
from visualgebra.index.files import FileVersions, image_file
from visualgebra.search.copying import copy_files, count_copied
from visualgebra.web.api.fields import Name, QueryText, Reply, Share
from visualgebra.web.workbench import Workbench


def table(bench: Workbench, ranking: Name, threshold: Share) -> bytes:
    """Return the matches as CSV."""
    ids, probabilities = bench.rankings[ranking].matches(threshold)
    write_csv(text := io.StringIO(), ["id", "probability"], zip(ids, probabilities.tolist(), strict=True))
    return text.getvalue().encode("utf-8-sig", "surrogateescape")


def _search_command(bench: Workbench, query: str, threshold: float, *more: str) -> str:
    folder, *options = *bench.arguments, *more
    with bench.current_model() as model:
        names_saved = bool(query.strip()) and bench.named.bear_on(query, model.algebra.vocabulary)
    if bench.log.answers():
        options = [*options, "--labels", str(bench.places.answers)]
    if names_saved:
        options = [*options, "--queries", str(bench.places.queries)]
    text = query.strip() or "TRUE"
    text = f" {text}" if text.startswith("-") else text  # or it would be taken for an option
    words = ["visualgebra", "search", folder, text, *options, "--min-probability", f"{threshold:g}"]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def command(bench: Workbench, query: QueryText, threshold: Share) -> Reply:
    """Give the command that finds the same matches, with the same labels, answers and saved queries."""
    return {"command": _search_command(bench, query, threshold)}


def copy(bench: Workbench, ranking: Name, threshold: Share) -> Reply:
    """Copy the matching files to a new folder, and count those that are `missing` or have changed."""
    ranked = bench.rankings[ranking]
    ids, probabilities = ranked.matches(threshold)
    if not ids:
        raise VisualgebraError("Nothing matches, so there is nothing to copy.")
    matches = zip(ids, probabilities.tolist(), strict=True)
    if not any((path := image_file(ranked.folder, image)) and path.is_file() for image in ids):
        raise VisualgebraError("None of these pictures is in the folder, so there is nothing to copy.")
    target, versions = bench.places.new_folder(ranked.title), FileVersions(digests=ranked.digests).select(ranked.order)
    copied = count_copied(copy_files(ranked.folder, matches, versions, ranked.title, target, link=False))
    return {"said": f"Copied {copied:,} to", "path": str(target), "missing": len(ids) - copied}


def save(bench: Workbench, query: QueryText = "", threshold: Share = 0.5) -> Reply:
    """Save the model, with all that the answers taught it, in a new folder. Give the command that searches with it."""
    with bench.current_model() as model:
        target = bench.places.new_folder("model")
        model.algebra.save(target)
    line = _search_command(bench, query, threshold, "--model", str(target))
    return {"said": "Saved in", "path": str(target), "command": line}
