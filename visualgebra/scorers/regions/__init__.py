"""Labelled concepts on the regions of an image, which may show many objects."""
