"""The names of facts are part of the language, and live there."""

from visualgebra.language.fact_names import FILE_FACTS, FactName

__all__ = ["FILE_FACTS", "FactName"]
