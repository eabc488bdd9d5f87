"""The options that commands share, and the session that they stand for."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Any

from visualgebra.backbones.backbone import NAMED
from visualgebra.cli.ignored import warn_of_ignored
from visualgebra.cli.labelling import add_label_options, embeddings_have_id_column, read_labels
from visualgebra.workspace.workspace import Options, Session


def within(kind: type, low: float, high: float, wanted: str) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        raise ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


whole_number = within(int, 0, float("inf"), "a whole number from 0 up")
share = within(float, 0, 1, "a number from 0 to 1")


def add_index_options(parser: ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="photos, embeddings (.npy, Parquet) or an index")
    add = parser.add_argument_group("index").add_argument
    add("--index", type=Path, metavar="DIR", help="where to keep the index (default: the user's cache)")
    add("--backbone", metavar="NAME", help=f"{', '.join(NAMED)}, or a model's hub name or folder")
    add("--regions", action=BooleanOptionalAction, help="keep each image's regions (default: if the backbone has them)")
    add("--ignore", action="append", metavar="GLOB", help="pass over these files or folders; may be repeated")
    add("--device", help="cpu, cuda or mps (default: a GPU where there is one)")
    add("--ray", nargs="?", const=True, default=False, metavar="ADDRESS", help="embed on Ray; with no address, locally")
    add("--ids", type=Path, metavar="FILE", help="for .npy embeddings: the id of each row")
    add("--vector-column", metavar="COL", help="for Parquet embeddings: the column of vectors")
    add("--images", type=Path, metavar="DIR", help="for embeddings: where galleries find the pictures")


def add_session_options(parser: ArgumentParser) -> None:
    add_index_options(parser)
    add_label_options(parser)
    add = parser.add_argument_group("fitting").add_argument
    add("--method", choices=["exact", "neural", "independent"], help="default: the model's, else exact")
    add("--form", choices=["cnf", "dnf"], help="fold this normal form, by the method neural")
    add("--composer", choices=["gated", "mlp", "paper"], default="gated")
    add("--operators", choices=["residual", "paper"], default="residual")
    add("--adapter", action=BooleanOptionalAction, help="demand or forbid an adapter (default: as validation shows)")
    add("--word-vectors", metavar="FILE", help="a GloVe file, or 'text', to start the objects from")
    add("--antonyms", type=Path, metavar="FILE", help="two opposite attributes on each line")
    add("--seed", type=whole_number, default=0)


def add_predicted_option(parser: ArgumentParser) -> None:
    parser.add_argument("--predicted", action="store_true", help="predict even where --labels give the answer")


def session_options(arguments: Namespace, **changes: Any) -> Options:
    """Each field of `Options` is the option of that name."""
    given: dict[str, Any] = vars(arguments) | {"progress": not arguments.quiet} | changes
    if arguments.labels and not embeddings_have_id_column(arguments):  # then --id-column is the label file's alone
        given["id_column"] = None
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def open_session(arguments: Namespace, **changes: Any) -> Session:
    session = Session(session_options(arguments, **changes), read_labels(arguments))
    warn_of_ignored(arguments, session.labels, session.source)
    return session
