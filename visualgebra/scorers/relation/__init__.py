"""The scorer of relations, such as `cup left of laptop`."""
