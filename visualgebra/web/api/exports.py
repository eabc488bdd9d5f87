"""The matches as a table or as files, and the model."""

import io

from visualgebra.common.terminal import write_csv
from visualgebra.errors import VisualgebraError
from visualgebra.web.api.fields import Name, Reply, Share
from visualgebra.web.workbench import Workbench


def table(bench: Workbench, ranking: Name, threshold: Share) -> bytes:
    ids, probabilities = bench.rankings[ranking].matches(threshold)
    write_csv(text := io.StringIO(), ["id", "probability"], zip(ids, probabilities.tolist(), strict=True))
    return text.getvalue().encode("utf-8-sig", "surrogateescape")


def copy(bench: Workbench, ranking: Name, threshold: Share) -> Reply:
    from visualgebra.search.results import Results

    ranked = bench.rankings[ranking]
    ids, probabilities = ranked.matches(threshold)
    if not ids:
        raise VisualgebraError("Nothing matches, so there is nothing to copy.")
    target = bench.places.new_folder(ranked.title)
    Results(ranked.title, ids, probabilities, folder=ranked.folder, notes=[], details=lambda _: {}).copy_to(target)
    return {"said": f"Copied {len(ids):,} to", "path": str(target)}


def save(bench: Workbench) -> Reply:
    with bench.taught() as taught:
        target = bench.places.new_folder("model")
        taught.algebra.save(target)
    return {"said": "Saved in", "path": str(target)}
