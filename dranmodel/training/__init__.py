"""The one training loop. It knows no loss formula and runs without Ray."""
