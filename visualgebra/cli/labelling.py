"""The label options, and the `Labels` that they stand for. Imports wait, so that the logic commands start at once."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

from visualgebra.logic.theory import Given

if TYPE_CHECKING:
    from visualgebra.labels.labels import Labels


def add_label_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("labels").add_argument
    add("--labels", type=Path, action="append", metavar="FILE", help="a file or folder; repeat it, and later ones win")
    add("--attribute", action="append", metavar="COL", help="a column of attributes, for phrases; may repeat")
    add("--object", metavar="COL", help="the column of objects, for phrases")
    add("--id-column", metavar="COL", help="the column that names the images")
    add("--columns", action="append", metavar="COL[:KIND],…", help="read only these, as yesno, category, tags or words")
    add("--absent", choices=["false", "unknown"], default="false", help="what a tag that is not listed means")
    add("--single-valued", action="append", default=[], metavar="COL", help="this column's values exclude each other")
    add("--multi-valued", action="append", default=[], metavar="COL", help="this column's values may hold together")
    add("--encoding", help="of a text file, where the guess is wrong")
    add("--separator", metavar="CHAR", help="of a text file, where the guess is wrong")
    add("--model", type=Path, metavar="DIR", help="a saved model (for fit: where to save it)")


def read_labels(arguments: Namespace) -> "Labels | None":
    if not arguments.labels:
        return None
    from visualgebra.labels.labels import Labels
    from visualgebra.labels.readers.cells import KINDS

    columns: dict[str, str | None] = {}
    for item in (item.strip() for listed in arguments.columns or () for item in listed.split(",")):
        name, _, kind = item.rpartition(":")
        columns |= {name: kind} if name and kind in KINDS else {item: None}
    if columns:  # a column with a role is read, listed or not
        for role in filter(None, [*(arguments.attribute or ()), arguments.object]):
            if role.casefold() not in map(str.casefold, columns):
                columns[role] = None
    same = ("id_column", "attribute", "object", "absent", "encoding", "separator")
    return Labels.read(
        arguments.labels,
        columns=columns or None,
        single_valued=dict.fromkeys(arguments.single_valued, True) | dict.fromkeys(arguments.multi_valued, False),
        **{name: getattr(arguments, name) for name in same},
    )


def read_given(arguments: Namespace) -> Given | None:
    """What the logic commands know of the concepts. Torch is loaded only for a model that knows unlabelled words."""
    if not arguments.model:
        return read_labels(arguments)
    from visualgebra.backbones.backbone import Fingerprint
    from visualgebra.labels.vocabulary import Term, Vocabulary
    from visualgebra.storage import store

    manifest = store.read_manifest(arguments.model, "model")
    if Fingerprint(**manifest["fingerprint"]).reads_text or (manifest["operators"] or {}).get("word_vectors"):
        from visualgebra.algebra import Algebra

        return Algebra.load(arguments.model, device="cpu")
    return SimpleNamespace(vocabulary=Vocabulary([Term(**term) for term in manifest["concepts"]]))
