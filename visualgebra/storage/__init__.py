"""Manifests, atomic writes and the cache folder."""
