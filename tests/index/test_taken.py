"""When a photo was taken, from its EXIF data, its XMP and the files beside it."""

from datetime import UTC, datetime

import imagecodecs
import numpy as np
import pytest
from exports import photo, save
from PIL import Image

from visualgebra.index.file_facts import file_fact
from visualgebra.index.listing import listed

TAKEN, EDITED = "2019-06-15T10:30:00", "2025:01:01 00:00:00"
SECONDS = datetime(2019, 6, 15, 10, 30, tzinfo=UTC).timestamp()
TAKEOUT = {"creationTime": {"timestamp": "1700000000"}, "photoTakenTime": {"timestamp": f"{SECONDS:.0f}"}}


def taken(folder):
    index = listed(folder, ())
    return file_fact(index, "taken", np.arange(len(index)))


def exif(original=None):
    tags = Image.Exif()
    tags[0x0132] = EDITED
    if original:
        tags.get_ifd(0x8769)[0x9003] = original
    return tags


def xmp(attributes="", elements=""):
    spaces = {"xmp": "xap", "exif": "exif", "photoshop": "photoshop"}
    names = " ".join(f'xmlns:{prefix}="http://ns.adobe.com/{space}/1.0/"' for prefix, space in spaces.items())
    description = f'<r:Description {names} xmp:ModifyDate="2025-01-01" {attributes}>{elements}</r:Description>'
    return f'<r:RDF xmlns:r="http://www.w3.org/1999/02/22-rdf-syntax-ns#">{description}</r:RDF>'


def test_an_edit_or_a_bare_year_is_no_time_of_taking(tmp_path):
    photo(tmp_path / "a.jpg", exif=exif(), xmp=xmp('photoshop:DateCreated="2019"').encode())
    save(tmp_path / "a.jpg.json", {"creationTime": TAKEOUT["creationTime"]})
    assert np.isnan(taken(tmp_path)).all()


@pytest.mark.parametrize(
    "packet",
    [
        xmp(f'exif:DateTimeOriginal="{TAKEN}+02:00" xmp:CreateDate="2024-01-01"'),
        xmp(elements=f"<photoshop:DateCreated>{TAKEN}.25</photoshop:DateCreated>"),
        xmp(f'xmp:CreateDate="{TAKEN}"'),
    ],
)
def test_xmp_counts_where_exif_has_no_time(tmp_path, packet):
    photo(tmp_path / "a.jpg", exif=exif("0000:00:00 00:00:00"), xmp=packet.encode())
    photo(tmp_path / "b.webp", xmp=packet.encode("utf-16"))
    save(photo(tmp_path / "c.png").with_suffix(".XMP"), packet)
    photo(tmp_path / "d.jpg", exif=exif("2019:06:15 10:30:01"), xmp=packet.encode())
    (tmp_path / "e.jxl").write_bytes(imagecodecs.jpegxl_encode_jpeg((tmp_path / "d.jpg").read_bytes()))
    assert (taken(tmp_path) - SECONDS).tolist() == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("image", "sidecar"),
    [
        ("IMG.JPG", "IMG.JPG.json"),
        ("a.jpg", "a.json"),
        ("a.jpg", "a.jpg.supplemental-metadata.json"),
        ("a-edited.jpg", "a.jpg.supple.json"),
        ("a(2).jpg", "a.jpg.supplemental-metadata(2).json"),
        ("a (2).jpg", "a (2).jpg.json"),
        (f"{'a' * 47}.jpg", f"{'a' * 46}.json"),
    ],
)
def test_takeouts_names_for_a_sidecar(tmp_path, image, sidecar):
    photo(tmp_path / image)
    photo(tmp_path / "a(3).jpg")
    save(tmp_path / sidecar, TAKEOUT | {"title": image})
    times = dict(zip(listed(tmp_path, ()).ids, taken(tmp_path), strict=True))
    assert times[image] == SECONDS
    assert np.isnan(times["a(3).jpg"])


def test_a_sidecar_that_comes_later_is_not_hidden_by_the_cache(tmp_path):
    for number in range(70):
        photo(tmp_path / f"{number:02}.jpg")
    assert np.isnan(taken(tmp_path)).all()
    save(tmp_path / "07.jpg.json", TAKEOUT)
    assert np.flatnonzero(taken(tmp_path) == SECONDS).tolist() == [7]
