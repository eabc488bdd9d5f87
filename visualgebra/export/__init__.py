"""Taking a classifier away: as a torch module, as an ONNX file, or as vectors for another search engine."""
