"""Makeup looks rendered on bare faces, which give exact targets."""
