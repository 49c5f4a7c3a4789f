"""Compares the milane command with PyTorch and coremltools on seeded random programs."""
