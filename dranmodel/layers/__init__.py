"""Region-wise normalisation and the blocks around it."""
