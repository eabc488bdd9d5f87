"""How far the loading is, and what a query may name."""

from visualgebra.backbones.word_constants import EVERYDAY_WORDS
from visualgebra.labels.entries import is_statement
from visualgebra.language.attribute_words import ARTICLES, PREPOSITIONS
from visualgebra.language.names import normalize_name, quote
from visualgebra.language.nouns import NOUNS, plural_of
from visualgebra.language.relations import RELATIONS
from visualgebra.web.api.fields import Name, Reply
from visualgebra.web.api.queries import described
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.snapshot import Snapshot

_WORD_EXAMPLES = ("dog", "person AND (bicycle OR horse)", "red car", "cup AND NOT person")
# These are whole words of a query, which Tab must not take for the start of a name.
_SMALL_WORDS = PREPOSITIONS | ARTICLES | {"and", "or", "not", "no", "nor", "but", "with", "without", "is", "are"}


def status(bench: Workbench, version: Name = "") -> Reply:
    """Say how far the loading is. The names are left out where the page's `version` is the newest."""
    bench.loader.watch()
    progress, snapshot, places = bench.loader.progress, bench.loader.snapshot, bench.places
    reply = {
        **progress._asdict(),
        "run": bench.run,
        "version": bench.version,
        "folder": bench.folder,
        "images": len(snapshot.index) if snapshot else 0,
        "skipped": len(snapshot.index.skipped) if snapshot else 0,
        "pictures": bool(snapshot and snapshot.index.folder),
        "objects": bool(snapshot and (snapshot.index.regions is not None or bench.workspace.options.detections)),
        "labelled": bench.workspace.learns,
        "places": {"answers": str(places.answers), "queries": str(places.queries)},
    }
    return reply if snapshot is None or version == reply["version"] else reply | _names(bench, snapshot)


def retry(bench: Workbench) -> Reply:
    """Load again, after a failure."""
    bench.loader.start()
    return {}


def _names(bench: Workbench, snapshot: Snapshot) -> Reply:
    vocabulary, saved = snapshot.base.vocabulary, bench.named.saved(snapshot.base.vocabulary)
    terms = sorted((term for term in vocabulary.terms if not term.problem), key=lambda term: -term.positives)
    answered = (name for name in bench.current_answers.by_concept if not is_statement(name))
    facts = (snapshot.labels or snapshot.base).vocabulary.facts.by_name.values()
    groups = {
        "saved query": [each.name for each in saved if not (each.problem or each.is_assumption)],
        "concept": [*(term.name for term in terms), *(name for name in answered if not vocabulary.is_label(name))],
        "detected": () if (detections := bench.workspace.detections) is None else detections.classes,
        "fact": [fact.name for fact in facts],
        "word": (*NOUNS, *EVERYDAY_WORDS, *map(plural_of, NOUNS)) if vocabulary.open_words else (),
    }
    names: dict[str, Reply] = {}
    for kind, group in groups.items():
        for name in group:
            names.setdefault(normalize_name(name), {"text": quote(name), "kind": kind})
    a, b, c, *_ = [*(quote(term.name) for term in terms[:3]), "", "", ""]
    examples = [a, f"{b} AND NOT {a}", f"{b} OR {c}"] if c else _WORD_EXAMPLES if vocabulary.open_words else []
    return {
        "concepts": list(names.values()),
        "examples": examples,
        "named": list(map(described, saved)),
        "relations": RELATIONS if vocabulary.regions else (),
        "small_words": sorted(_SMALL_WORDS),
    }
