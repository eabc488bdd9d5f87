"""Scanning and ranking an index, and what is built on that."""
