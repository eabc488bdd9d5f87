"""Facts, such as `price < 100`, which are looked up."""
