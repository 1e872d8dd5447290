"""Region-wise face translation with RFT."""
