"""The fields of requests, with their limits."""

from typing import Annotated, Any

from pydantic import Field

MAX_QUERY = 4000

Reply = dict[str, Any]
QueryText = Annotated[str, Field(max_length=MAX_QUERY)]
Name = Annotated[str, Field(max_length=500)]
Names = Annotated[list[Name], Field(max_length=200)]
Key = Annotated[str, Field(max_length=8192)]
Share = Annotated[float, Field(ge=0, le=1)]
Position = Annotated[int, Field(ge=0)]
