"""Photo libraries as people keep them: a manager's previews, recorded facts, dated names and cut-outs."""

import os
from datetime import UTC, datetime

import numpy as np
import pytest
from exports import photo, save
from PIL import Image, ImageDraw

from visualgebra import Algebra, Labels, read_query
from visualgebra.backbones.decoding import open_image
from visualgebra.backbones.images import list_images
from visualgebra.index import file_facts
from visualgebra.index.file_facts import file_fact
from visualgebra.index.listing import listed
from visualgebra.index.taken import by_name

SPACES = (
    'xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#" xmlns:xmp="http://ns.adobe.com/xap/1.0/" '
    'xmlns:ps="http://ns.adobe.com/photoshop/1.0/" xmlns:ext="http://iptc.org/std/Iptc4xmpExt/2008-02-29/"'
)


def xmp(attributes="", elements=""):
    return f"<r:RDF {SPACES}><r:Description {attributes}>{elements}</r:Description></r:RDF>"


def shot(path, size, tags, packet=""):
    exif = Image.Exif()
    exif.update(tags)
    Image.new("RGB", size, (len(packet) % 256, 0, 0)).save(path, exif=exif, xmp=packet.encode())


@pytest.fixture
def library(tmp_path):
    folder, phone = tmp_path / "library", {0x010F: "Apple", 0x0110: "iPhone 13"}
    folder.mkdir()
    shot(folder / "a.jpg", (16, 8), phone, xmp('xmp:Rating="5" ps:City="Lisbon" ps:Country="Portugal"'))
    shown = "<ext:LocationShown><r:Bag><r:li><ext:City>New York</ext:City></r:li></r:Bag></ext:LocationShown>"
    shot(folder / "b.jpg", (16, 8), phone | {0x0112: 6}, xmp('xmp:Rating="5"', shown))
    save(folder / "b.xmp", xmp(elements="<xmp:Rating>-1</xmp:Rating>"))
    shot(folder / "c.jpg", (8, 8), {0x010F: "NIKON CORPORATION", 0x0110: "NIKON D750", 0x4746: 4})
    iptc = b"\x1c\x02\x5a\x00\x06Z\xfcrich\x00"
    block = b"Photoshop 3.0\x008BIM\x04\x04\0\0" + (len(iptc) - 1).to_bytes(4) + iptc
    data = (folder / "c.jpg").read_bytes()
    (folder / "c.jpg").write_bytes(data[:2] + b"\xff\xed" + (len(block) + 2).to_bytes(2) + block + data[2:])
    shot(folder / "d.jpg", (8, 16), {})
    return listed(folder, ())


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ('camera="*iPhone*"', "ab"),
        ("camera=iphone", "ab"),
        ('camera="Nikon D750"', "c"),
        ("NOT camera=Apple", "c"),
        ("rating >= 4", "ac"),
        ("rating under 0", "b"),
        ("city=lisbon OR city=Zürich", "ac"),
        ('city="New York"', "b"),
        ("country=Portugal", "a"),
        ("orientation=portrait", "bd"),
        ("orientation=square OR orientation=landscape", "ac"),
    ],
)
def test_recorded_facts(library, query, found):
    assert Algebra().compile(query).search(library).ids == [f"{name}.jpg" for name in found]


def test_a_value_that_no_photo_has_is_pointed_out(library):
    assert (
        'no image fits city=York. Nearest: "New York"'
        in Algebra().compile("city=York OR rating=5").search(library).notes
    )


def test_a_column_of_the_same_name_wins(library, tmp_path):
    table = save(tmp_path / "l.csv", "image,city,rating\na.jpg,Oslo,1.5\nd.jpg,Lisbon,9.5\n")
    labels = Labels.read(table, facts=["city", "rating"])
    for query in ("city=Lisbon", "rating >= 4"):
        assert Algebra().compile(query).search(library, known=labels).ids == ["d.jpg"]


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("cat in Lisbon", "cat AND city=Lisbon"),
        ("dogs from new york", 'dogs AND city="New York"'),
        ("iPhone", "camera=iPhone"),
        ("iphone 13 without cars", 'camera="iPhone 13" AND NOT cars'),
        ("portrait", "orientation=portrait"),
    ],
)
def test_a_word_that_is_a_value_is_offered_as_its_fact(library, typed, offered):
    assert offered in map(str, read_query(typed, index=library).alternatives)


def test_a_later_search_reads_no_facts_of_files_for_its_offers(library, monkeypatch):
    library.fact_values()
    monkeypatch.delattr(file_facts, "read_all")
    assert list(map(str, read_query("Lisbon", index=listed(library.folder, ())).alternatives)) == ["city=Lisbon"]


def test_a_place_in_a_new_sidecar_is_offered_whatever_was_searched_before(library):
    os.utime(library.folder, (0, 0))  # the clock may not tick within this test
    assert "oslo" not in listed(library.folder, ()).fact_values()
    (library.folder / "d.jpg.xmp").write_text(xmp('ps:City="Oslo"'))
    assert listed(library.folder, ()).fact_values()["oslo"] == [("city", "Oslo")]


def test_the_names_of_facts_stay_nouns():
    assert str(read_query("city in 2019 OR camera").query) == "city AND taken = 2019 OR camera"


@pytest.mark.parametrize(
    ("name", "time"),
    [
        ("IMG-20210704-WA0003.jpg", "2021-07-04"),
        ("WhatsApp Image 2021-07-04 at 10.30.15 (1).jpeg", "2021-07-04 10:30:15"),
        ("signal-2021-07-04-103015.jpg", "2021-07-04 10:30:15"),
        ("photo_2021-07-04_10-30-15.jpg", "2021-07-04 10:30:15"),
        ("photo_7@04-07-2021_10-30-15.jpg", "2021-07-04 10:30:15"),
        ("Screenshot_20210704-103015_Chrome.png", "2021-07-04 10:30:15"),
        ("Screen Shot 2021-07-04 at 1.30.15\u202fPM.png", "2021-07-04 13:30:15"),
        ("Screenshot 2021-07-04.png", "2021-07-04"),
        ("Capture d’écran 2021-07-04 à 10.30.15.png", "2021-07-04 10:30:15"),
        ("PXL_20210704_103015123.jpg", "2021-07-04 10:30:15"),
        ("FB_IMG_1625394615000.jpg", "2021-07-04 10:30:15"),
        *[
            (name, None)
            for name in ("DSC_2021.jpg", "order-20210704.jpg", "IMG-20211304-WA1.jpg", "920210704_103015.jpg")
        ],
    ],
)
def test_a_date_in_a_name(name, time):
    assert next(by_name(name), None) == (time and datetime.fromisoformat(time).replace(tzinfo=UTC).timestamp())


def test_the_name_is_the_last_source_of_the_time(tmp_path):
    photo(tmp_path / "IMG-19700102-WA0001.jpg")
    photo(tmp_path / "IMG-19700102-WA0002.jpg", xmp=xmp('xmp:CreateDate="1970-01-03"').encode())
    assert file_fact(listed(tmp_path, ()), "taken", np.arange(2)).tolist() == [86_400, 172_800]


def test_a_managers_previews_are_no_photos(tmp_path):
    own = ["Old.aplibrary/Masters/a.jpg", "P.photoslibrary/originals/3/b.jpeg", "resources/derivatives/c.jpg"]
    made = [
        "Old.aplibrary/Thumbnails/a_face0.jpg",
        "P.photoslibrary/resources/derivatives/3/b.jpeg",
        "L.lrdata/0/d.jpg",
    ]
    for name in own + made:
        photo(tmp_path / name)
    assert list(list_images(tmp_path).files) == own
    assert list(list_images(tmp_path / "P.photoslibrary").files) == ["originals/3/b.jpeg"]


@pytest.mark.parametrize(("ink", "ground"), [("white", 0), ("#eee", 0), ("yellow", 255), ("black", 255), (0, 255)])
@pytest.mark.parametrize("mode", ["RGBA", "P"])
def test_a_cut_out_shows_against_its_ground(tmp_path, ink, ground, mode):
    picture = Image.new("RGBA", (600, 40))
    ImageDraw.Draw(picture).line((0, 20, 600, 20), ink)
    picture.convert(mode).save(tmp_path / "a.png")
    assert open_image(tmp_path / "a.png", (8, 8)).getpixel((0, 0)) == (ground,) * 3
