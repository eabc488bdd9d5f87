"""The scorer of example images, as in `like=a.jpg`."""
