"""Named hierarchies of members."""
