import pytest


@pytest.fixture
def shop(shop):
    shop.sql(
        """create table report (region text, total numeric); create table log (region text);
        create sequence gate; create table divisors as select 0 as divisor"""
    )
    return shop
