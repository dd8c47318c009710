"""Names, values and `{variables}` in SQL. Nothing here reaches a database."""
