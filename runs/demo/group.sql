-- The tables that the group's accountants keep by hand.

create table mapping (account bigint, label text, line text, statement text);
insert into mapping values
    (4511, 'Due from group companies', 'Group receivables', 'Balance sheet'),
    (4512, 'Due to group companies', 'Group payables', 'Balance sheet'),
    (5120, 'Bank', 'Cash', 'Balance sheet'),
    (6010, 'Purchases', 'Cost of sales', 'Income'),
    (6130, 'Rent', 'Overheads', 'Income'),
    (6230, 'Advertising', 'Overheads', 'Income'),
    (6410, 'Salaries', 'Staff', 'Income'),
    (6450, 'Social charges', 'Staff', 'Income'),
    (6810, 'Depreciation', 'Depreciation', 'Income'),
    (7010, 'Sales of goods', 'Revenue', 'Income'),
    (7060, 'Services', 'Revenue', 'Income');

-- In euros. The figures are invented.
create table rates (currency text, valid_from date, rate numeric);
insert into rates values
    ('EUR', '2026-01-01', 1),
    ('CHF', '2026-01-01', 1.0642), ('CHF', '2026-04-01', 1.0718),
    ('GBP', '2026-01-01', 1.1835), ('GBP', '2026-03-15', 1.1692), ('GBP', '2026-06-01', 1.1774),
    ('JPY', '2026-01-01', 0.006134), ('JPY', '2026-05-01', 0.006021),
    ('USD', '2026-01-01', 0.9213), ('USD', '2026-02-10', 0.9087), ('USD', '2026-05-20', 0.8954);

create table costs (cost text, spread_by text, amount numeric);
insert into costs values
    ('Salaries', 'Headcount', 1284500.00), ('Training', 'Headcount', 38200.00),
    ('Rent', 'Floor area', 100000.00), ('Energy', 'Floor area', 57340.55);

create table cost_drivers (spread_by text, department text, kind text, quantity bigint);
insert into cost_drivers
select spread_by, department, kind, quantity
from (values
    ('IT', 'Service', 9, 120), ('Facilities', 'Service', 6, 180), ('Assembly', 'Operating', 64, 2100),
    ('Sales', 'Operating', 23, 350), ('Warehouse', 'Operating', 17, 1450)
) departments (department, kind, people, area),
lateral (values ('Headcount', people), ('Floor area', area)) drivers (spread_by, quantity);

-- The two service departments also work for each other.
create table service_hours (provider text, department text, kind text, hours bigint);
insert into service_hours values
    ('IT', 'Facilities', 'Service', 900), ('IT', 'Assembly', 'Operating', 3100),
    ('IT', 'Sales', 'Operating', 4200), ('IT', 'Warehouse', 'Operating', 1500),
    ('Facilities', 'IT', 'Service', 1100), ('Facilities', 'Assembly', 'Operating', 3900),
    ('Facilities', 'Sales', 'Operating', 600), ('Facilities', 'Warehouse', 'Operating', 2300);
