"""Torch modules, and what a fit stores."""
