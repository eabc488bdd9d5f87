"""Reading a saved model's vocabulary, without importing torch where possible, so that the logic commands are quick."""

from pathlib import Path

from visualgebra.backbones.fingerprint import Fingerprint
from visualgebra.labels.vocabulary import Term, Vocabulary
from visualgebra.language.fact_names import FactName
from visualgebra.scorers.manifest import upgraded
from visualgebra.storage import store


def saved_vocabulary(model: Path) -> Vocabulary:
    """Return a saved model's vocabulary. Its manifest is enough unless it knows unlabelled words."""
    manifest = upgraded(store.read_manifest(model, "model"))
    if Fingerprint(**manifest["fingerprint"]).reads_text or (manifest["operators"] or {}).get("word_vectors"):
        from visualgebra.algebra import Algebra

        return Algebra.load(model, device="cpu").vocabulary
    terms, facts = [Term(**term) for term in manifest["concepts"]], [FactName(*fact) for fact in manifest["facts"]]
    return Vocabulary(terms, regions=manifest.get("regions", False), facts=facts)
