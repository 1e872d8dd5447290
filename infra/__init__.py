"""Launch Ray clusters. docs/clusters.md is the guide."""
