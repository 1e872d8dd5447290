"""The data card: what a dataset holds, in numbers and pictures."""
