"""One reader per dataset layout. Each lists the same kind of record, and decodes no photo."""
