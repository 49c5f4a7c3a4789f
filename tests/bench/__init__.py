"""Times milane against coremltools, PyTorch, `cp` and an empty program, in the same run."""
