"""PostgreSQL's English reaches only someone who wrote SQL, and then as a quotation."""

from django.utils import translation

from macroportal.messages import Message
from tests.fixtures import query, script, text_of
from tests.steps.builders import step, wrapped

MISTAKES = {
    "select 1 frm sales": "erreur de syntaxe à « sales »",
    "select * from": "se termine trop tôt",
    "select nosuch(1)": "fonction nosuch(integer)",
    "select region + 1 from sales": "text + integer",
    "select region from sales, regions": "Plusieurs tables ont une colonne « region »",
    "select region, sum(amount) from sales": "« sales.region » doit figurer dans GROUP BY",
    "select s.region from sales": "utilise « s »",
    "select region::int from sales": "« N » ne peut pas être lu",
    "select '2026-02-30'::date": "« 2026-02-30 » n’est ni une date",
    "select region from sales union select 1": "UNION reçoit les types text et integer",
    "select (select amount from sales)": "plus d’une ligne",
    "select 2000000000 * amount from sales": "trop grand",
    "create table t as select 1 a, 2 a": "Deux colonnes",
    "create table sales (x int)": "« sales » existe déjà",
    "update sales set amount = region": "« amount » a le type SQL integer",
    "create table t (x char(1)); insert into t values ('ab')": "trop long",
    "create view v as table sales; drop table sales": "« sales » ne peut pas être supprimé",
    "do $$ begin raise exception 'Stop'; end $$": "message de son auteur : Stop",
    "select * from pg_authid": "aucun droit sur « pg_authid »",
    "select sqrt(-1)": "Dans ses propres termes : « cannot take square root",
}


def test_common_mistakes_are_told_in_french_and_others_are_quoted(shop):
    steps = [
        script(f"s{n}", text, continue_on_error=True) for n, text in enumerate(MISTAKES, start=10)
    ]
    failed = shop.attempt(*steps, type="standard").steps.order_by("name")
    with translation.override("fr"):
        said = [Message.from_json(one.error).render(translation.gettext) for one in failed]
    for expected, text in zip(MISTAKES.values(), said, strict=True):
        assert expected in text.replace("\u00a0", " ")


def test_a_step_with_no_sql_never_quotes_the_database(shop):
    shop.sql("create view roots as select sqrt(-amount) as root from sales")
    copy = step("extract", source="roots", target="copy")
    assert text_of(shop.attempt(copy).error).endswith(
        "could not do this (code 2201F). An administrator will find the reason in the log."
    )
    assert "square root" in shop.fail(copy | {"filter": "root > 0"})
    assert "square root" in shop.fail(wrapped(shop, [query("root", "t", "select sqrt(-1)")]))
