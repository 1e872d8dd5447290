"""The model folder's format."""
