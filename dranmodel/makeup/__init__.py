"""Makeup transfer with DRAN."""
