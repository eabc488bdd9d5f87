"""Draw query.png, the README's picture, from a real explanation. Run it where `visualgebra demo` has run."""

from pathlib import Path
from textwrap import fill

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from visualgebra import Algebra, Index

TEXT = "a red star above a triangle, without circles"
LOGIC, NOUN, OPERATOR = "#e8e8e8", "#d6e8fa", "#fde3c8"


def node(axes: Axes, place: tuple[float, float], text: str, colour: str) -> None:
    box = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "#555555"}
    axes.text(*place, text, ha="center", va="center", fontsize=11, bbox=box)


def main() -> None:
    index = Index.build("visualgebra-demo/scenes/photos", backbone="siglip2")
    classifier = Algebra().fit(index).compile(TEXT)
    best = classifier.search(index, k=1).ids[0]
    explanation = classifier.explain(index, best)
    chance = {line.label: f"{line.probability:.2f}" for line in explanation.lines}

    figure = Figure(figsize=(11, 3.25), layout="constrained")
    text, tree, photo = figure.subplots(1, 3, width_ratios=[3, 5, 3])
    titles = ("1. The text is read", "2. Its tree is built from modules", "3. It scores any picture")
    for axes, title in zip((text, tree, photo), titles, strict=True):
        axes.set_title(title, fontsize=12, fontweight="bold")
        axes.set_axis_off()
    node(text, (0.5, 0.77), fill(TEXT, 28), "white")
    text.annotate("", (0.5, 0.4), (0.5, 0.64), arrowprops={"arrowstyle": "->"})
    node(text, (0.5, 0.27), fill(str(classifier.query), 24), LOGIC)

    nodes = [  # each one's place, its parent, its text and its colour
        ((0.66, 0.93), 0, f"AND  {chance['AND']}", LOGIC),
        ((0.45, 0.68), 0, f"above  {chance['red star above triangle']}", OPERATOR),
        ((0.27, 0.41), 1, f"red star  {chance['red star']}", LOGIC),
        ((0.13, 0.11), 2, f"red  {chance['red star, given star']}", OPERATOR),
        ((0.41, 0.11), 2, f"star  {chance['star']}", NOUN),
        ((0.6, 0.41), 1, f"triangle  {chance['triangle']}", NOUN),
        ((0.87, 0.68), 0, f"NOT  {chance['NOT']}", LOGIC),
        ((0.87, 0.41), 6, f"circles  {chance['circles']}", NOUN),
    ]
    for place, parent, label, colour in nodes:
        tree.plot(*zip(place, nodes[parent][0], strict=True), color="#555555", linewidth=1)
        node(tree, place, label, colour)
    tree.set(xlim=(0, 1), ylim=(0, 1))

    photo.imshow(Image.open(f"{index.folder}/{best}"), extent=(0, 1, 1, 0))
    for left, top, right, bottom in set(explanation.boxes.values()):
        photo.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, linewidth=2, clip_on=False))
    figure.savefig(Path(__file__).with_name("query.png"), dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
