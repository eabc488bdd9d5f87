"""A keyword that a photo lacks rules nothing out, and a tag that a table lacks does so with a note."""

import numpy as np
import pandas as pd
import pytest
from exports import photo, save

from visualgebra import Algebra, Index, Labels
from visualgebra.web.wording import for_page

XMP = '<r:RDF xmlns:r="r" xmlns:d="d"><d:subject><r:Bag><r:li>{}</r:li></r:Bag></d:subject></r:RDF>'
IDS = [f"{number:02}.jpg" for number in range(60)]
TAGS = ["dog"] * 10 + ["garden"] * 50  # but the first 20 all show dogs


@pytest.fixture(scope="module")
def index():
    vectors = np.random.default_rng(0).normal(0, 0.1, (60, 4))
    vectors[:, 0] += np.where(np.arange(60) < 20, 1, -1)
    return Index.from_embeddings(vectors, IDS)


@pytest.fixture(scope="module")
def algebra(index):
    truth = Labels.from_frame(pd.DataFrame({"image": IDS, "dog": np.arange(60) < 20}))
    return Algebra(composer=None).fit(index, truth)


@pytest.fixture(params=["folder", "ExifTool"])
def keywords(request, tmp_path):
    if request.param == "ExifTool":
        return save(tmp_path / "l.json", [{"SourceFile": a, "Subject": b} for a, b in zip(IDS, TAGS, strict=True)])
    for name, tag in zip(IDS, TAGS, strict=True):
        photo(tmp_path / "photos" / name, xmp=XMP.format(tag).encode())
    return tmp_path / "photos"


def test_a_missing_keyword_leaves_it_to_the_model(index, algebra, keywords):
    labels = Labels.read(keywords)
    assert labels.truth("dog").tolist() == [1] * 10 + [0] * 50
    results = algebra.compile("dog").search(index, min_probability=0.5, known=labels)
    assert sorted(results.ids) == IDS[:20]
    assert results.known == [{"dog": True}] * 10 + [{}] * 10
    assert (algebra.tag(index, {"it": "dog"}, known=labels)["it"] >= 0.5).tolist() == [True] * 20 + [False] * 40
    assert not any(term.single_valued for term in labels.vocabulary.terms)


def test_a_missing_keyword_corrects_no_label_and_an_answer_still_does(index, algebra, keywords, tmp_path):
    earlier = save(tmp_path / "earlier.csv", "image,dog\n59.jpg,yes\n10.jpg,no\n")
    later = save(tmp_path / "later.csv", "id,concept,value\n11.jpg,dog,no\n")
    labels = Labels.read([earlier, keywords, later])
    found = algebra.compile("dog").search(index, min_probability=0.5, known=labels.select(IDS[::-1]))
    assert sorted(found.ids) == [*IDS[:10], *IDS[12:20], "59.jpg"]


def test_a_tables_missing_tags_are_counted(index, algebra):
    frame = pd.DataFrame({"image": IDS, "tags": [f"{tag};2019" for tag in TAGS]})
    results = algebra.compile("dog").search(index, min_probability=0.5, known=Labels.from_frame(frame))
    assert sorted(results.ids) == IDS[:10]
    assert any("rules out 10 images" in note and "--absent unknown" in for_page(note) for note in results.notes)
    with pytest.warns(UserWarning, match="it: .* rules out 10 images"):
        algebra.tag(index, {"it": "dog"}, known=Labels.from_frame(frame))
    unknown = algebra.compile("dog").search(
        index, min_probability=0.5, known=Labels.from_frame(frame, absent="unknown")
    )
    assert (sorted(unknown.ids), [note for note in unknown.notes if "--absent" in note]) == (IDS[:20], [])
