"""The threshold at which a query's results start."""

import math
from contextlib import suppress

from visualgebra.errors import VisualgebraError
from visualgebra.language.facts import Like
from visualgebra.language.names import normalize_name
from visualgebra.web.api.fields import QueryText, Reply
from visualgebra.web.api.results import search
from visualgebra.web.rankings import STEPS
from visualgebra.web.workbench import Workbench

USUAL = 0.5
_NEAREST = 12  # photos that match a query with an example, whose probabilities only compare them with each other


def first_threshold(bench: Workbench, query: QueryText) -> Reply:
    """Give the threshold that was saved with a query, or else the one that its audit set, or else the usual one."""
    with suppress(VisualgebraError):  # which the search reports
        with bench.current_model() as model:
            saved = {normalize_name(each.name): each.threshold for each in bench.named.saved(model.algebra.vocabulary)}
            bound = bench.read(query, model).query
        for threshold in (saved.get(normalize_name(query.strip('"'))), bench.audits.threshold(str(bound))):
            if threshold is not None:
                return {"threshold": threshold}
        if any(isinstance(atom, Like) for atom in bound.atoms()):
            nearest = bench.rankings[search(bench, query)["id"]].matches(1 / STEPS)[1][:_NEAREST]
            return {"threshold": math.floor(STEPS * nearest.min(initial=USUAL)) / STEPS}
    return {"threshold": USUAL}
