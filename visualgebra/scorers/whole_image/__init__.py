"""Labelled concepts as linear classifiers of the whole image."""
