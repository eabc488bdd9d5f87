"""Which spellings in a label file are one value."""

import re
import unicodedata

from visualgebra.language.names import normalize_name

_LOOKALIKES = str.maketrans("‘’“”‐–", "''\"\"--", "\u00ad\u200b\u2060\ufeff")


def spelling_key(value: str) -> str:
    """Return what near spellings share. They differ in case, width, marks between words, quotes or a closing stop.

    >>> {spelling_key(value) for value in ("boot", "Boot.", "ｂｏｏｔ", "“boot”")}
    {'boot'}
    """
    plain = unicodedata.normalize("NFKC", value).translate(_LOOKALIKES).rstrip(".,;:!。 ")
    return normalize_name(re.sub(r"""^(["'])(.+)\1$""", r"\2", plain) or value)
