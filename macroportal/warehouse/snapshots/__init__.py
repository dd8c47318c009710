"""Tables kept as they were.

A snapshot's rows are a table in the project's schema, named `sales@January`. So steps, versions,
the grid and backups read it like any other. It belongs to the login role and has only built-in
types, so that nothing which users' SQL owns can change it.
"""
