"""The vectors of a set of images, by id."""
