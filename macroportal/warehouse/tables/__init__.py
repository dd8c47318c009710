"""Making, changing and publishing tables, in the project or in a call's scratch schema."""
