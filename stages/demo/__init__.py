"""Draws the demo data, into each dataset's own file layout."""
