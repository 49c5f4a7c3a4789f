"""Numbers: what `milane run` computes, against PyTorch in fp64."""
