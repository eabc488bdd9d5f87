"""Exporting queries: to a torch module, to ONNX and to vectors."""
