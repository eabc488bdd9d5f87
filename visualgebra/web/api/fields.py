"""The fields of requests, with their limits."""

from typing import Annotated, Any

from pydantic import AfterValidator, Field

MAX_QUERY = 4000
MAX_PARTS = 200  # of a query, that the page shows

Reply = dict[str, Any]
QueryText = Annotated[str, Field(max_length=MAX_QUERY)]
Name = Annotated[str, Field(max_length=500)]
ConceptName = Annotated[str, Field(max_length=MAX_QUERY)]  # which may be the text of a whole query
ConceptNames = Annotated[list[ConceptName], Field(max_length=MAX_PARTS + 1)]
Key = Annotated[str, Field(max_length=8192)]
Share = Annotated[float, Field(ge=0, le=1)]
Position = Annotated[int, Field(ge=0)]


def _with_area(box: tuple[float, ...]) -> tuple[float, ...]:
    left, top, right, bottom = box = tuple(round(side, 3) + 0.0 for side in box)
    if left >= right or top >= bottom:
        raise ValueError("a box is its left, top, right and bottom, and has an area")
    return box


Box = Annotated[tuple[Share, Share, Share, Share], AfterValidator(_with_area)]
