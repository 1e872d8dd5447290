"""WebDataset tars and their Parquet manifest. docs/formats.md describes both."""
