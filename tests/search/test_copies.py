"""A photo ranks once, however many links and identical copies it has."""

import shutil

import pytest
import worlds

from visualgebra import Algebra, Index, Like
from visualgebra.index.listing import listed

OTHERS = ["backup/a.png", "backup/b.png", "link.png"]


@pytest.fixture
def folder(tmp_path):
    folder = worlds.paint(tmp_path, 8)
    (folder / "backup").mkdir()
    for name in OTHERS[:2]:
        shutil.copy(folder / "0001.png", folder / name)
    (folder / "link.png").symlink_to(folder / "0001.png")
    return folder


def test_copies_leave_room_for_other_photos(folder, tmp_path):
    index = Index.build(folder, backbone=worlds.tiny_backbone())
    results = Algebra().compile(Like("0001.png")).search(index, k=3)
    assert (results.ids[0], results.copies) == ("0001.png", [OTHERS, [], []])
    assert results.to_frame(details=True)["copies"][0] == OTHERS
    assert f"a photo is ranked once: 0001.png also lies at {', '.join(OTHERS)}" in results.notes
    results.to_html(tmp_path / "g.html")
    assert f"also at {', '.join(OTHERS)}" in (tmp_path / "g.html").read_text()
    assert len(Algebra().tag(index, {"wide": "width > 0"})) == len(index) == 11


def test_a_copy_is_found_where_only_it_fits_the_query(folder):
    index = listed(folder, ())
    assert Algebra().compile("width > 0").search(index).ids == [f"{number:04}.png" for number in range(8)]
    assert Algebra().compile("path=backup").search(index).ids == ["backup/a.png"]
    assert Algebra().compile("width > 0").search(index, only=["link.png"]).ids == ["link.png"]
