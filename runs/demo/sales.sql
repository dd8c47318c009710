-- The demo's data. Every figure follows from a hash of the row's number, so it never varies.

create table geography (member text, parent text);
insert into geography values
    ('World', null),
    ('Americas', 'World'), ('Asia Pacific', 'World'), ('Europe', 'World'),
    ('Brazil', 'Americas'), ('Canada', 'Americas'), ('United States', 'Americas'),
    ('Australia', 'Asia Pacific'), ('Japan', 'Asia Pacific'),
    ('France', 'Europe'), ('Germany', 'Europe'), ('Spain', 'Europe');

create table regions as select member as region from geography where parent = 'World';

create table months as
select make_date(2026, number, 1) as month from generate_series(1, 12) number;

create table products (sku text, product text, category text, price numeric, cost numeric);
insert into products values
    ('0101', 'City bike', 'Bikes', 549.00, 361.40),
    ('0102', 'Touring bike', 'Bikes', 1190.00, 802.75),
    ('0103', 'Folding bike', 'Bikes', 829.00, 570.10),
    ('0201', 'Helmet', 'Equipment', 64.90, 27.35),
    ('0202', 'Lock', 'Equipment', 39.50, 15.80),
    ('0203', 'Pannier', 'Equipment', 84.00, 41.25),
    ('0301', 'Rain jacket', 'Clothing', 119.00, 48.60),
    ('0302', 'Gloves', 'Clothing', 29.90, 10.15);

create table sales as
with draws as (
    select number, decode(md5(number::text), 'hex') as draw from generate_series(1, 20000) number
), choices as (
    select
        array(select member from geography where parent <> 'World' order by 1) as countries,
        array(select sku from products order by 1) as skus
)
select
    number as sale,
    date '2026-01-01' + (number - 1) * 365 / 20000 as sold_on,
    countries[1 + get_byte(draw, 0) % cardinality(countries)] as country,
    skus[1 + get_byte(draw, 1) % cardinality(skus)] as sku,
    1 + get_byte(draw, 2) % 4 as quantity,
    case when get_byte(draw, 3) < 50 then 2.50 * (1 + get_byte(draw, 4) % 4) end as discount
from draws, choices
order by number;

analyze sales;
