"""The web page of `dran ui`."""
