"""HTML galleries that hold their own thumbnails."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import jinja2

from visualgebra.backbones.decoding import open_image
from visualgebra.common.terminal import printable
from visualgebra.errors import DataError
from visualgebra.storage.outputs import GALLERY, bytes_writer, write_output

if TYPE_CHECKING:
    from visualgebra.search.places import Box

_THUMBNAIL = (240, 240)


class Card(NamedTuple):
    id: str
    path: Path | None
    probability: float | None
    concepts: Mapping[str, float]  # NaN for a missing fact
    known: Sequence[str] = ()  # those that were given, not predicted
    boxes: Mapping[str, Box] = {}  # where some of them were seen
    title: str = "query"  # what the probability is of
    copies: Sequence[str] = ()  # where else the photo lies


class Section(NamedTuple):
    title: str
    cards: Sequence[Card]
    notes: Sequence[str]


def _thumbnail(path: Path | None) -> str | None:
    if path is None:
        return None
    try:
        image = open_image(path, _THUMBNAIL)
    except (DataError, OSError):
        return None
    image.thumbnail(_THUMBNAIL)
    data = io.BytesIO()
    image.save(data, "JPEG", quality=85)
    return "data:image/jpeg;base64," + base64.b64encode(data.getvalue()).decode()


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("visualgebra.search"),
    autoescape=True,
    trim_blocks=True,
    finalize=lambda value: printable(value) if type(value) is str else value,
)
_TEMPLATES.globals["thumbnail"] = _thumbnail


def render(template: str, **values: object) -> str:
    return _TEMPLATES.get_template(template).render(**values).lstrip()


def render_gallery(sections: Sequence[Section], *, page: bool) -> str:
    return render("gallery.html", sections=sections, page=page)


def write_gallery(path: Path, sections: Sequence[Section]) -> None:
    write_output(path, GALLERY, bytes_writer(render_gallery(sections, page=True).encode()))
