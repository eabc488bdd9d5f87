"""How far the loading is, and what a query may name."""

from visualgebra.backbones.word_constants import EVERYDAY_WORDS
from visualgebra.language.names import normalize_name, quote
from visualgebra.web.api.fields import Name, Reply
from visualgebra.web.workbench import Workbench
from visualgebra.workspace.refitting import Loaded

_WORD_EXAMPLES = ("dog", "person AND (bicycle OR horse)", "red car", "cup AND NOT person")


def status(bench: Workbench, version: Name = "") -> Reply:
    """The names are left out where the page's `version` is the newest."""
    progress, loaded, places = bench.loader.progress, bench.loader.loaded, bench.places
    reply = {
        **progress._asdict(),
        "run": bench.run,
        "version": bench.version,
        "images": len(loaded.index) if loaded else 0,
        "skipped": len(loaded.index.skipped) if loaded else 0,
        "pictures": bool(loaded and loaded.index.folder),
        "places": {"answers": str(places.answers), "queries": str(places.queries)},
    }
    return reply if loaded is None or version == reply["version"] else reply | _names(bench, loaded)


def retry(bench: Workbench) -> Reply:
    bench.loader.start()
    return {}


def _names(bench: Workbench, loaded: Loaded) -> Reply:
    vocabulary, saved = loaded.algebra.vocabulary, bench.named.queries()
    terms = sorted((term for term in vocabulary.terms if not term.problem), key=lambda term: -term.positives)
    answered = (each.concept for each in bench.log.latest().values() if each.value is not None)
    facts = (loaded.labels or loaded.algebra).vocabulary.facts.by_name.values()
    groups = {
        "saved query": list(saved),
        "concept": [*(term.name for term in terms), *(name for name in answered if not vocabulary.is_label(name))],
        "fact": [fact.name for fact in facts],
        "word": EVERYDAY_WORDS if vocabulary.open_words else (),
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
        "named": [{"name": name, "typed": quote(name), "query": query} for name, query in saved.items()],
    }
