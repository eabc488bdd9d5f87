"""The algebra that the package ships: nouns and attribute operators that were learned once, on public photos."""
