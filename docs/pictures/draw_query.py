"""Draw query.png, the README's picture, from a real explanation. Run it where `visualgebra demo` has run."""

from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from PIL import Image

from visualgebra import Algebra, Index

TEXT = "a red star without circles"
LOGIC, NOUN, OPERATOR = "#e8e8e8", "#d6e8fa", "#fde3c8"


def node(axes: Axes, place: tuple[float, float], text: str, colour: str) -> None:
    box = {"boxstyle": "round,pad=0.5", "facecolor": colour, "edgecolor": "#555555"}
    axes.text(*place, text, ha="center", va="center", fontsize=11, bbox=box)


def main() -> None:
    index = Index.build("visualgebra-demo/scenes/photos", backbone="siglip2")
    classifier = Algebra().fit(index).compile(TEXT)
    best = classifier.search(index, k=1).ids[0]
    explanation = classifier.explain(index, best)
    whole, phrase, red, star, negation, circle = (line.probability for line in explanation.lines)

    figure = Figure(figsize=(11, 3.3), layout="constrained")
    text, tree, photo = figure.subplots(1, 3, width_ratios=[3, 5, 3])
    titles = ("1. The text is read", "2. Its tree is built from modules", "3. It scores any picture")
    for axes, title in zip((text, tree, photo), titles, strict=True):
        axes.set_title(title, fontsize=12, fontweight="bold")
        axes.set_axis_off()
    node(text, (0.5, 0.75), TEXT, "white")
    text.annotate("", (0.5, 0.4), (0.5, 0.64), arrowprops={"arrowstyle": "->"})
    node(text, (0.5, 0.29), str(classifier.query), LOGIC)

    nodes = [  # each one's place, its parent, its text and its colour
        ((0.58, 0.88), 0, f"AND  {whole:.2f}", LOGIC),
        ((0.32, 0.55), 0, f"red star  {phrase:.2f}", LOGIC),
        ((0.15, 0.16), 1, f"operator\nred  {red:.2f}", OPERATOR),
        ((0.49, 0.16), 1, f"noun\nstar  {star:.2f}", NOUN),
        ((0.84, 0.55), 0, f"NOT  {negation:.2f}", LOGIC),
        ((0.84, 0.16), 4, f"noun\ncircle  {circle:.2f}", NOUN),
    ]
    for place, parent, label, colour in nodes:
        tree.plot(*zip(place, nodes[parent][0], strict=True), color="#555555", linewidth=1)
        node(tree, place, label, colour)
    tree.set(xlim=(0, 1), ylim=(0, 1))

    photo.imshow(Image.open(f"{index.folder}/{best}"), extent=(0, 1, 1, 0))
    left, top, right, bottom = explanation.boxes["red star"]
    photo.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, linewidth=2, clip_on=False))
    figure.savefig(Path(__file__).with_name("query.png"), dpi=100, metadata={"Software": None})


if __name__ == "__main__":
    main()
