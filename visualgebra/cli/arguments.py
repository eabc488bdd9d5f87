"""The commands and their options. Nothing heavy is imported, so `--help` and the logic commands start at once."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from pathlib import Path

from visualgebra import __version__
from visualgebra.display.text import printable

Parser = argparse.ArgumentParser


def _within(kind: type, low: float, high: float, wanted: str) -> Callable[[str], float]:
    def convert(text: str) -> float:
        try:
            if low <= (value := kind(text)) <= high:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not {wanted}")

    return convert


_count = _within(int, 0, float("inf"), "a whole number from 0 up")
_share = _within(float, 0, 1, "a number from 0 to 1")


def _label_options(parser: Parser) -> None:
    add = parser.add_argument_group("labels").add_argument
    add(
        "--labels",
        type=Path,
        action="append",
        metavar="FILE",
        help="a label file or folder; repeat it, and later ones win",
    )
    add("--attribute", action="append", metavar="COL", help="a column of attributes, for phrases; may repeat")
    add("--object", metavar="COL", help="the column of objects, for phrases")
    add("--id-column", metavar="COL", help="the column that names the images")
    add(
        "--columns",
        action="append",
        metavar="COL[:KIND],…",
        help="read only these; kinds: yesno, category, tags, words",
    )
    add("--absent", choices=["false", "unknown"], default="false", help="what a tag that is not listed means")
    add("--single-valued", action="append", default=[], metavar="COL", help="this column's values exclude each other")
    add("--multi-valued", action="append", default=[], metavar="COL", help="this column's values may hold together")
    add("--encoding", help="of a text file, where the guess is wrong")
    add("--separator", metavar="CHAR", help="of a text file, where the guess is wrong")
    add("--model", type=Path, metavar="DIR", help="a saved model (for fit: where to save it)")


def _index_options(parser: Parser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="photos; or embeddings (.npy, Parquet); or an index"
    )
    add = parser.add_argument_group("index").add_argument
    add("--index", type=Path, metavar="DIR", help="where to keep the index (default: the user's cache)")
    add("--backbone", metavar="NAME", help="dinov2-small, resnet18, siglip, or the folder of a tuned one")
    add("--device", help="cpu or cuda (default: cuda where there is one)")
    add("--ray", nargs="?", const=True, default=False, metavar="ADDRESS", help="embed on Ray; with no address, locally")
    add("--ids", type=Path, metavar="FILE", help="for .npy embeddings: the id of each row")
    add("--vector-column", metavar="COL", help="for Parquet embeddings: the column of vectors")
    add("--images", type=Path, metavar="DIR", help="for embeddings: where galleries find the pictures")


def _fit_options(parser: Parser) -> None:
    add = parser.add_argument_group("fitting").add_argument
    add("--method", choices=["exact", "neural", "independent"], help="default: the model's, else exact")
    add("--composer", choices=["gated", "mlp", "paper"], default="gated")
    add("--operators", choices=["residual", "paper"], default="residual")
    add(
        "--adapter",
        action=argparse.BooleanOptionalAction,
        help="demand or forbid an adapter (default: as validation shows)",
    )
    add("--word-vectors", metavar="FILE", help="a GloVe file, or 'text', to start the objects from")
    add("--antonyms", type=Path, metavar="FILE", help="two opposite attributes on each line")
    add("--seed", type=_count, default=0)


def _selection_options(parser: Parser) -> None:
    add = parser.add_argument_group("selection").add_argument
    cut = parser.add_mutually_exclusive_group().add_argument
    cut("--min-probability", type=_share, metavar="P", help="count as a match from this probability up")
    cut(
        "--precision",
        type=_share,
        metavar="P",
        help="choose that threshold, on held-out labels, to reach this precision",
    )
    add("--only", type=Path, metavar="IDS", help="a file of the ids to consider")
    add("--exclude", type=Path, metavar="IDS", help="a file of ids to pass over")
    add("--unlabelled", action="store_true", help="pass over the labelled images")


def parse_arguments(argv: Sequence[str] | None) -> argparse.Namespace:
    """argparse gives up on an optional positional once an option has come before it, so those are gathered here."""
    parser = _parser()
    arguments, rest = parser.parse_known_args(argv)
    if rest and not any(word.startswith("-") for word in rest):
        if isinstance(getattr(arguments, "queries", None), list):
            arguments.queries, rest = [*arguments.queries, *rest], []
        elif getattr(arguments, "image", "") is None:
            arguments.image, *rest = rest
    if rest:
        parser.error(printable(f"unrecognized arguments: {' '.join(rest)} (a query of several words needs quotes)"))
    return arguments


def _parser() -> Parser:
    parser = Parser(
        prog="visualgebra", description="Turn a query such as 'leather boots AND NOT ankle' into an image classifier."
    )
    parser.add_argument("--version", action="version", version=f"visualgebra {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    fitted = (_index_options, _label_options, _fit_options)
    tables = ["table", "csv", "json"]

    def command(name: str, module: str, summary: str, *groups: Callable[[Parser], None]) -> Callable[..., object]:
        sub = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        sub.set_defaults(run=f"{module}:{name}")
        sub.add_argument("-q", "--quiet", action="store_true", help="no progress or notes on stderr")
        for group in groups:
            group(sub)
        return sub.add_argument

    add = command("demo", "demo", "draw a small image set, fit on it and run some queries")
    add("--out", type=Path, default=Path("visualgebra-demo"), metavar="DIR")
    add("--backbone", default="resnet18", metavar="NAME")
    add("--count", type=_within(int, 120, 9999, "a count from 120 to 9999"), default=480, help="images to draw")

    add = command("search", "finding", "rank a folder's images by a query", *fitted, _selection_options)
    add("query", metavar="QUERY")
    add("-k", type=_count, metavar="N", help="how many (default: 20, or every match with a threshold)")
    add("--format", choices=[*tables, "paths"], default="table")
    add("-0", dest="null", action="store_true", help="paths that end in NUL, for xargs -0")
    add("--html", type=Path, metavar="FILE", help="also write a gallery")

    command("index", "building", "embed a folder's new and changed images", _index_options, _label_options)
    command("fit", "building", "learn the labelled concepts, and save the model", *fitted)

    add = command("tag", "finding", "score a file of 'name: query' lines on every image", *fitted, _selection_options)
    add("queries", type=Path, metavar="QUERIES")
    add("--format", choices=tables, default="csv")

    add = command("explain", "finding", "show how a query is read, and an image's probability at each node", *fitted)
    add("query", metavar="QUERY")
    add("image", nargs="?", metavar="IMAGE", help="an image's id")
    add("--image", dest="image_option", metavar="IMAGE", help="the same, as an option")

    add = command("evaluate", "judging", "measure concepts and queries on images that the fit did not see", *fitted)
    add("queries", nargs="*", metavar="QUERY")
    add("--query", action="append", default=[], metavar="QUERY", help="the same, as an option; may repeat")
    add("--complexity", action="store_true", help="instead, accuracy and time of each method as random queries grow")
    add("--count", type=_count, default=100, help="with --complexity: queries of each size")
    add("--format", choices=tables, default="table")
    add(
        "--plot",
        type=Path,
        metavar="FILE",
        help="write precision-recall curves, or the complexity plot (.png, .svg, .pdf)",
    )
    add("--html", type=Path, metavar="FILE", help="write galleries of true and false positives and negatives")

    add = command("suggest", "judging", "write a label file of the images that would help a query most", *fitted)
    add("queries", nargs="+", metavar="QUERY")
    add("-k", type=_count, default=20, metavar="N", help="how many images")
    add("--out", "-o", type=Path, metavar="FILE", help="default: stdout")
    add("--html", type=Path, metavar="FILE", help="also write a gallery of those images")

    add = command("export", "building", "write a neural query's vector and bias, and the image vectors", *fitted)
    add("query", metavar="QUERY")
    add("--out", "-o", type=Path, required=True, metavar="DIR")
    add("--query-only", action="store_true", help="leave out the image vectors, which serve every query of one model")

    add = command(
        "equiv",
        "logic",
        "exit 0 if two queries mean the same, else 1 with a case that tells them apart",
        _label_options,
    )
    add("first", metavar="A")
    add("second", metavar="B")

    add = command("normalize", "logic", "print a query's normal form", _label_options)
    add("query", metavar="QUERY")
    add("--form", choices=["cnf", "dnf", "simplified"], default="simplified")
    return parser
