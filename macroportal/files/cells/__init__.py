"""A file's cells: how they are kept, and what each looks like."""
