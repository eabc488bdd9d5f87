import csv
import io
from html.parser import HTMLParser

import pandas as pd
import worlds

from visualgebra import Concept, Index, Labels
from visualgebra.common.terminal import format_table, write_csv

HOSTILE = '"><script>alert(1)<x \x1b[2J'


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_a_gallery_holds_its_pictures_and_obeys_no_name(tmp_path):
    photos = worlds.paint(tmp_path / "photos", 30)
    (photos / "0000.png").rename(photos / f"{HOSTILE}.png")
    index = Index.build(photos, backbone=worlds.tiny_backbone())
    labels = Labels.from_frame(pd.DataFrame({"image": index.ids, HOSTILE: index.embeddings[:, 0] > 0}))
    classifier = worlds.quick(composer=None).fit(index, labels).compile(Concept(HOSTILE))
    results = classifier.search(index, k=30)
    results.to_html(tmp_path / "out.html")
    for html in (
        (tmp_path / "out.html").read_text(),
        results._repr_html_(),
        classifier.explain(index, index.ids[0])._repr_html_(),
    ):
        page = Page(html)
        assert not {"script", "x", "link"} & {tag for tag, _ in page.tags}
        assert "<script>alert(1)" in page.text
        assert {attributes["src"][:23] for tag, attributes in page.tags if tag == "img"} == {"data:image/jpeg;base64,"}
    assert f"{results.probabilities[12]:.2f}" in Page(results._repr_html_()).text
    assert "\x1b" not in repr(results) + classifier.explain(index, index.ids[0])


def test_a_table_holds_no_control_codes():
    assert format_table(["id"], [["a\x1b[2J\n\u202e\udce9"]]).splitlines()[1] == r"a\x1b[2J\n\u202e\udce9"


def test_csv_holds_no_formula_and_reads_back(tmp_path):
    names, stream = ["=1+1.jpg", "+a.jpg", "-b.jpg", "@c.jpg", 'd,"e".jpg', "f;=2.jpg"], io.StringIO()
    write_csv(stream, ["id", "red"], [(name, 1) for name in names])
    for delimiter in ",;":
        assert not any(
            cell.startswith(tuple("=+-@"))
            for row in csv.reader(io.StringIO(stream.getvalue()), delimiter=delimiter)
            for cell in row
        )
    (tmp_path / "l.csv").write_text(stream.getvalue())
    assert Labels.read(tmp_path / "l.csv").ids == names
