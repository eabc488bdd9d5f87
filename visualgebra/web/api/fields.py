"""The fields of requests, with their limits."""

from typing import Annotated, Any

from pydantic import Field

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
