"""Telling a picture's domain: the judge of translations."""
