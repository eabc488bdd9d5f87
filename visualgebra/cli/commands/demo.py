"""`demo`: the whole path on drawn images, measured against their truth."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from visualgebra.backbones.named import DEFAULT
from visualgebra.cli.options import within
from visualgebra.cli.output import write_rows
from visualgebra.common.metrics import average_precision
from visualgebra.errors import BackboneError, VisualgebraError, log
from visualgebra.evaluation.drawn_objects import NEVER_LABELLED, draw_objects
from visualgebra.evaluation.drawn_scenes import draw_scenes
from visualgebra.index.index import Index
from visualgebra.labels.labels import Labels
from visualgebra.search.gallery import Section, write_gallery

QUERIES = (
    "striped star",
    "dotted ball AND NOT cracked",
    "(red OR blue) AND cracked AND NOT box",
    "striped box OR (outlined AND yellow)",
    "AT LEAST 2 OF (green, cracked, dotted) AND cone",
)
SCENE_QUERIES = ("red star", "red AND star", "(blue OR green) circle without star")
_K = 10
_NEXT = """
What to try next (after `make demo`, first run `source .venv/bin/activate`):

  Open {gallery} to see what these queries found.
  Search the drawings by a query of your own:
    visualgebra search {photos} "blue AND (star OR cone)" --labels {labels} --backbone {backbone}
  Search a folder of your own photos in the browser, with no labels:
    visualgebra serve FOLDER"""


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("visualgebra-demo"), metavar="DIR", help="where to draw the images")
    add("--backbone", default="resnet18", metavar="NAME", help="the network that embeds the labelled images")
    add("--count", type=within(int, 120, 9999, "a count from 120 to 9999"), default=480, help="images to draw")
    scenes = within(int, 0, 9999, "a count from 0 to 9999")
    add("--scenes", type=scenes, default=60, metavar="N", help="scenes to draw and search by words; 0 for none")


def run(arguments: Namespace) -> None:
    from visualgebra.algebra import Algebra
    from visualgebra.workspace.model_cache import cached_fit

    out = arguments.out
    if out.is_dir() and any(out.iterdir()) and not (out / ".visualgebra-demo").exists():
        raise VisualgebraError(f"{out} holds other files, which the demo could overwrite: choose another --out")
    out.mkdir(parents=True, exist_ok=True)
    (out / ".visualgebra-demo").touch()
    draw_objects(out, count=arguments.count)
    labels, truth = (
        Labels.read(out / name, attribute="texture", object="object") for name in ("labels.csv", "truth.csv")
    )
    never = " or ".join(" ".join(pair) for pair in NEVER_LABELLED)
    log.info("drew %d images in %s and labelled %d of them, with no %s", len(truth), out, len(labels), never)
    index = Index.build(out / "photos", backbone=arguments.backbone, progress=not arguments.quiet)
    algebra, _ = cached_fit(Algebra(method="neural", progress=not arguments.quiet), index, labels)
    truth = truth.select(sorted(set(truth.ids) - set(labels.ids)))
    unlabelled = index.select(truth.ids)
    rows, sections = [], []
    for query in QUERIES:
        answers = truth.truth(query)
        for method in ("exact", "neural"):
            classifier = algebra.compile(query, method=method)
            results = classifier.search(unlabelled, k=_K)
            precision = float(truth.select(results.ids).truth(query).mean())
            ranking = average_precision(answers, classifier.decision_function(unlabelled))
            rows.append((query, method, int(answers.sum()), precision, ranking))
            results.notes.append(f"Method {method}: {precision:.0%} of these are right.")
            sections.append(results.section())
    print(f"On the {len(truth)} images that have no labels:\n")
    write_rows("table", ["query", "method", "matches", f"precision at {_K}", "average precision"], rows)
    if arguments.scenes:
        try:
            sections += _search_scenes(out / "scenes", arguments.scenes, progress=not arguments.quiet)
        except BackboneError as error:
            log.warning("the scenes were not searched: %s", error)
    write_gallery(out / "gallery.html", sections)
    photos, labels_file = (shlex.quote(str(out / name)) for name in ("photos", "labels.csv"))
    print(
        _NEXT.format(
            gallery=out / "gallery.html", photos=photos, labels=labels_file, backbone=shlex.quote(arguments.backbone)
        )
    )


def _search_scenes(folder: Path, count: int, *, progress: bool) -> list[Section]:
    from visualgebra.algebra import Algebra

    truth = Labels.read(draw_scenes(folder, count=count) / "truth.json")
    log.info("drew %d scenes in %s. Searching them downloads %s (1.5 GB) once", count, folder, DEFAULT)
    index = Index.build(folder / "photos", backbone=DEFAULT, progress=progress).select(truth.ids)
    algebra, rows, sections = Algebra(composer=None).fit(index), [], []
    for query in SCENE_QUERIES:
        classifier = algebra.compile(query)
        answers, logits = truth.truth(query), classifier.decision_function(index)
        of_red_stars = average_precision(truth.truth(SCENE_QUERIES[0]), logits) if "red" in query else float("nan")
        rows.append((query, int(answers.sum()), average_precision(answers, logits), of_red_stars))
        sections.append(classifier.search(index, k=_K).section())
    print(f"\nOn {count} scenes of three shapes each, by words alone:\n")
    write_rows("table", ["query", "matches", "average precision", "at finding red stars"], rows)
    return sections
