"""Attributes as operators: an object is a vector, an attribute a matrix, and a pair their product."""
