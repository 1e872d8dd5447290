"""The one typed schema over params.yaml."""
