"""The scorer of an object with attributes, such as `red car`."""
