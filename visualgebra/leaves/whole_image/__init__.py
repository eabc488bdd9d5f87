"""Labelled concepts and phrases as linear classifiers of the whole image, as in the two papers."""
