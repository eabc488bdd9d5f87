"""Images, backbones, the index, labels, and binding queries to what the labels name."""
