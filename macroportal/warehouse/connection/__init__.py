"""Sessions in a project's database: their transactions, their errors, and stopping them."""
