"""A table with a column of each type that a value can be typed for."""

ITEMS = """create table items as select * from (values
    (1, '1,2', 1000.50, date '2026-02-01', true, timestamp '2026-02-01 12:00'),
    (2, '1.2', 1.2, date '2026-01-02', false, timestamp '2026-02-01 09:00')
) v (id, code, amount, day, paid, at)"""
DAY = {"type": "date", "value": "2026-01-31"}


def extract(source="items", **more):
    return {"name": "e", "type": "extract", "source": source, "target": "found", **more}
