"""Queries as syntax and as logic. Nothing here knows about images, and nothing imports torch."""
