"""The steps of `train_shipped.py`, which learns the algebra that the package ships."""
