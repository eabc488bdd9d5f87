"""The browser app of `visualgebra serve`."""
