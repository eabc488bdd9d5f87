"""The options that commands share, and the workspace that they stand for."""

from argparse import ArgumentParser, ArgumentTypeError, BooleanOptionalAction, Namespace
from collections.abc import Callable
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from visualgebra.backbones.backbone import DEFAULT, NAMED
from visualgebra.cli.idle import warn_if_given
from visualgebra.cli.labelling import (
    READING_OPTIONS,
    ROLE_OPTIONS,
    SAVED_MODEL,
    add_label_options,
    embeddings_have_id_column,
    read_labels_and_answers,
)
from visualgebra.errors import DataError
from visualgebra.workspace.options import Options, Workload
from visualgebra.workspace.workspace import Workspace

if TYPE_CHECKING:
    from visualgebra.workspace.places import Places

_OPERATOR_OPTIONS = "operators word_vectors antonyms"


def within(kind: type, low: float, high: float, wanted: str) -> Callable[[str], float]:
    """Return an option's type, which takes a number of this `kind` from `low` to `high`."""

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
    """Add the folder, and the options that say how its images are embedded."""
    parser.add_argument("folder", type=Path, metavar="FOLDER", help="photos, embeddings (.npy, Parquet) or an index")
    add = parser.add_argument_group("index").add_argument
    add("--index", type=Path, metavar="DIR", help="where to keep the index (default: the user's cache)")
    add("--backbone", metavar="NAME", help=f"{', '.join(NAMED)}, a hub name or a folder (default: {DEFAULT})")
    add("--regions", action=BooleanOptionalAction, help="keep each image's regions (default: if the backbone has them)")
    add("--ignore", action="append", metavar="GLOB", help="pass over these files or folders from now on")
    add("--device", help="cpu, cuda or mps (default: a GPU where there is one)")
    add("--ray", nargs="?", const=True, default=False, metavar="ADDRESS", help="embed on Ray; with no address, locally")
    add("--ids", type=Path, metavar="FILE", help="for .npy embeddings: the id of each row")
    add("--vector-column", metavar="COL", help="for Parquet embeddings: the column of vectors")
    add("--images", type=Path, metavar="DIR", help="for embeddings: where galleries find the pictures")


def add_workspace_options(parser: ArgumentParser, *, methods: bool = True) -> None:
    """Add the options for the index, the labels and the fit. With `methods`, also those for compiling a query."""
    add_index_options(parser)
    add_label_options(parser)
    if methods:
        add = parser.add_argument_group("compiling").add_argument
        method = "how to compile a query (default: the model's, else exact)"
        add("--method", choices=["exact", "neural", "independent"], help=method)
        add("--form", choices=["cnf", "dnf"], help="compose this normal form, by the method neural")
        add("--composer", choices=["gated", "mlp", "paper"], default="gated", help="the learned AND of neural")
    add = parser.add_argument_group("fitting").add_argument
    add("--operators", choices=["residual", "paper"], default="residual", help="how attributes act on objects")
    add("--adapter", action=BooleanOptionalAction, help="demand or forbid an adapter (default: as validation shows)")
    add(
        "--no-pretrained",
        dest="pretrained",
        action="store_false",
        help="read every word from its text alone, and not from the nouns and operators that the package ships",
    )
    add("--word-vectors", metavar="FILE", help="a GloVe file, or 'text', to start the objects from")
    add("--antonyms", type=Path, metavar="FILE", help="two opposite attributes on each line")
    add("--seed", type=whole_number, default=0, help="fixes every random choice")


def add_detections_option(parser: ArgumentParser) -> None:
    """Add --detections, to a command in which a detector's boxes answer for its classes."""
    meaning = "a detector's boxes and scores, which answer for its classes"
    parser.add_argument("--detections", type=Path, metavar="FILE", help=meaning)


def add_predicted_option(parser: ArgumentParser) -> None:
    """Add --predicted, to a command in which labels replace predictions."""
    parser.add_argument("--predicted", action="store_true", help="predict even where --labels give the answer")


def workspace_options(arguments: Namespace, **changes: Any) -> Options:
    """Return the `Options` that a command line stands for. Each field is the option of that name."""
    given: dict[str, Any] = vars(arguments) | {"progress": not arguments.quiet} | changes
    if given.get("labels") and not embeddings_have_id_column(arguments):  # then --id-column is the label file's alone
        given["id_column"] = None
    return Options(**{field.name: given[field.name] for field in fields(Options) if field.name in given})


def open_workspace(
    arguments: Namespace,
    workload: Workload,
    places: "Places | None" = None,
    *,
    uses_seed: bool = True,
    uses_labels: bool = True,
    **changes: Any,
) -> Workspace:
    """Return the workspace of a command line, and warn of the shared options that do nothing in it.

    `uses_seed` and `uses_labels` say whether the command needs those even with a saved model.
    """
    options = workspace_options(arguments, **changes)
    if options.saved_queries is not None and not options.saved_queries.is_file():
        raise DataError(f"the file of saved queries {options.saved_queries} is missing")
    labels, answers = read_labels_and_answers(arguments)
    if answers and getattr(arguments, "unlabelled", False):  # they find their photos by their embeddings
        workload = replace(workload, only_those=False)
    workspace = Workspace(options, labels, workload, places, answers)
    if labels is None and answers:
        warn_if_given(arguments, f"{ROLE_OPTIONS} columns facts absent", "the only --labels are answers")
    elif labels is None and places is None:
        unread = "" if workspace.source == "embeddings" else "id_column"
        names = f"{READING_OPTIONS} {_OPERATOR_OPTIONS} adapter predicted {unread}"
        warn_if_given(arguments, names, "there are no --labels")
    if workspace.options.model is not None:
        names = f"{_OPERATOR_OPTIONS} composer adapter pretrained {ROLE_OPTIONS} {'' if uses_seed else 'seed'}"
        warn_if_given(arguments, names, SAVED_MODEL)
        if labels is not None and not (uses_labels or labels.fact_columns or answers):
            warn_if_given(arguments, f"labels id_column {READING_OPTIONS}", SAVED_MODEL)
    if labels is not None and labels.object is None:
        warn_if_given(arguments, _OPERATOR_OPTIONS, "phrases need --attribute and --object")
    if (
        (workload.queries or workload.rules is not None)
        and workspace.options.method != "neural"
        and not workspace.options.form
    ):
        warn_if_given(arguments, "composer", "only --method neural has a composer")
    warn_of_index_options(arguments, workspace)
    return workspace


def warn_of_index_options(arguments: Namespace, workspace: Workspace) -> None:
    """Warn of the index options that do not fit what the folder holds."""
    if workspace.source == "photos":
        warn_if_given(arguments, "ids vector_column images", f"{arguments.folder} holds photos, not embeddings")
    elif workspace.source == "embeddings":
        warn_if_given(arguments, "ray regions", f"{arguments.folder} is embedded already")
    else:
        names = "ray regions backbone index ids vector_column"
        warn_if_given(arguments, names, f"{arguments.folder} is an index already")
