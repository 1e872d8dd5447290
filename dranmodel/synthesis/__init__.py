"""Semantic image synthesis with DRAN."""
