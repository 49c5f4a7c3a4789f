"""Compares milane with PyTorch and coremltools on random programs, and with transformers."""
