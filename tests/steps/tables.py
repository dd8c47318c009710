"""A table of given rows, stored in a random order."""

from psycopg import sql


def load(shop, rng, name, columns, rows):
    rows = rng.sample(rows, len(rows))
    values = ", ".join(f"({', '.join(map(sql.quote, row))})" for row in rows)
    filling = f"insert into {name} values {values}" if rows else ""
    shop.sql(f"drop table if exists {name}; create table {name} ({columns}); {filling}")
