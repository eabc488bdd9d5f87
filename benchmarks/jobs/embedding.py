"""Embedding photos: the first index."""
