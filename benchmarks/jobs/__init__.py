"""The jobs of `speed.py`, one file to a family. It finds every function here that is marked with `race.job`."""
