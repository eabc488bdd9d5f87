"""The kinds of leaf, each in a file or folder of its own, and the model, which is a list of them."""
