"""Comparing what an example prints with what the manual shows, on any processor."""

import re

import pytest

TOLERANCE = 0.015  # bfloat16, float32 and 8 bits move the best probabilities by up to 0.004, and a rounded AP by 0.01
_FIGURE = re.compile(r"-?\d+\.\d+")
_IMAGE = re.compile(r"\S+\.(?:png|jpg)")


def assert_shown(shown, printed):
    """Words and whole numbers must be the same, and decimals close. In a ranking, near ties may swap rows."""
    assert _words(printed) == _words(shown)
    assert _figures(printed) == pytest.approx(_figures(shown), abs=TOLERANCE)
    expected, found = _by_image(shown), _by_image(printed)
    missing = [image for image in expected if image not in found]
    assert len(missing) <= 1, f"{missing} are not among {list(found)}"
    for image, figures in expected.items():
        row = found.get(image, list(found.values())[-1])  # one that ties with the last row may have dropped out
        assert row == pytest.approx(figures, abs=TOLERANCE), image


def _words(text):
    return [_FIGURE.sub("FIGURE", _IMAGE.sub("IMAGE", line)).split() for line in text.strip().splitlines()]


def _figures(text):
    return [float(figure) for figure in _FIGURE.findall(_IMAGE.sub("", text))]


def _by_image(text):
    return {image[0]: _figures(line) for line in text.splitlines() if (image := _IMAGE.search(line))}
