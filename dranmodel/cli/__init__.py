"""The `dran` command."""
