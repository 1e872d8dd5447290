"""Face parsing: a mask from a photo."""
