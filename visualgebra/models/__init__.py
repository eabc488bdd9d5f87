"""Torch modules and their training."""
