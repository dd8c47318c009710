import pytest
from hypothesis import given
from hypothesis import strategies as st

from macroportal.messages import Problem
from macroportal.warehouse.dimensions import hierarchies
from tests.fixtures import port, query
from tests.steps.builders import macro, step, where
from tests.steps.reports import warnings_of

LOAD = step("load_dimension", dimension="Geography", source="tree", member="é m", parent="p")
TREE = """create table tree ("é m" text, p text); insert into tree values
    ('World', null), ('Cold', 'World'), ('N', 'Cold'), ('E', 'Cold'), ('E', 'Cold'),
    ('S', 'World'), ('l''Île: 1', 'S')"""
GEO, SALES, RESULT = (
    port("geo", "input", "dimension"),
    port("sales", "input", "table"),
    port("result", "output", "table"),
)


@pytest.fixture
def world(shop):
    shop.sql(TREE)
    shop.run(LOAD)
    return shop


def members(shop):
    return shop.select(
        "select member, parent, depth, is_leaf, path from macroportal.members order by path"
    )


def call(value, **more):
    return step(
        "macro_run",
        macro="inner",
        inputs={"geo": {"value": value}},
        outputs={"result": {"table": "out"}},
        **more,
    )


def test_members_know_their_depth_and_path(world):
    assert members(world) == [
        ("World", None, 0, False, ["World"]),
        ("Cold", "World", 1, False, ["World", "Cold"]),
        ("E", "Cold", 2, True, ["World", "Cold", "E"]),
        ("N", "Cold", 2, True, ["World", "Cold", "N"]),
        ("S", "World", 1, False, ["World", "S"]),
        ("l'Île: 1", "S", 2, True, ["World", "S", "l'Île: 1"]),
    ]


def test_ragged_levels_give_the_same_tree(world):
    before = members(world)
    world.sql(
        """create table levels (a, b, c, d) as values ('World', 'Cold', 'N', null),
        ('World', 'Cold', 'E', 'E'), ('World', ' ', 'S', 'l''Île: 1'), (null, null, null, null)"""
    )
    world.run(step("load_dimension", dimension="Geography", source="levels", levels=[*"abcd"]))
    assert members(world) == before


@pytest.mark.parametrize(
    ("rows", "said"),
    [
        ("('N', 'S')", "“N” has two parents: “Cold” and “S”"),
        ("('N', null)", "“N” has two parents"),
        ("('a', 'b'), ('b', 'c'), ('c', 'b')", "b → c → b"),
        ("('a', 'a')", "a → a"),
        ("(null, 'S')", "under “S” has no member"),
        ("(repeat('x', 501), 'S')", "longer than 500"),
    ],
)
def test_a_bad_tree_is_refused_by_name_and_changes_nothing(world, rows, said):
    before = members(world)
    world.sql(f"insert into tree values {rows}")
    assert said in world.fail(LOAD)
    assert members(world) == before


def test_a_misspelt_parent_is_pointed_out(world):
    world.sql("insert into tree values ('W', 'Wrold')")
    assert "became roots: Wrold" in warnings_of(world.run(LOAD))


@given(st.dictionaries(st.sampled_from("abcdef"), st.none() | st.sampled_from("abcdefg")))
def test_any_parents_give_a_whole_tree_or_a_true_cycle(parents):
    try:
        found = hierarchies.tree(parents)
    except Problem as problem:
        cycle = problem.message.parameters["members"].split(" → ")
        assert [parents[name] for name in cycle[:-1]] == cycle[1:]
        assert cycle[0] == cycle[-1]
    else:
        assert sorted(m.member for m in found) == sorted({*parents, *parents.values()} - {None})
        for m in found:
            assert [parents.get(name) for name in m.path] == [None, *m.path[:-1]]
            assert m.is_leaf == (m.member not in parents.values())


def test_a_chain_past_the_depth_limit_is_refused():
    with pytest.raises(Problem, match="50 levels"):
        hierarchies.tree({str(n + 1): str(n) for n in range(10_000)})


def test_clearing_keeps_the_dimension_unless_it_is_removed(world):
    clear = step("clear_dimension", dimension="Geography")
    world.run(clear)
    assert members(world) == []
    world.run(clear | {"remove": True})
    assert "no dimension “Geography”" in world.fail(clear)


def test_a_dimension_is_a_relation_in_sql_and_a_member_in_a_name(world):
    listed = "select member, '{geo}' as chosen from {geo} where is_leaf"
    world.put(macro(query("list", "result", listed), ports=[GEO, RESULT]))
    world.run(call("Geography:Cold"))
    assert world.rows("out") == [("E", "Cold"), ("N", "Cold")]
    world.run(call("Geography:l'Île: 1"))
    assert world.rows("out") == [("l'Île: 1", "l'Île: 1")]
    world.run(call("Geography"))
    assert [chosen for _, chosen in world.rows("out")] == ["Geography"] * 3


@pytest.mark.parametrize(
    ("value", "said"),
    [("Geography:Mars", "no member “Mars”"), ("Time", "no dimension “Time”"), (None, "required")],
)
def test_an_unknown_or_null_member_fails_the_call(world, value, said):
    world.put(macro(query("list", "result", "select * from {geo}"), ports=[GEO, RESULT]))
    error = world.fail(call(value))
    assert said in error
    assert "geo" in error


def test_driver_values_choose_members_for_a_binding_filter(world):
    world.sql("create table picks (region) as values ('World'), ('Cold'), ('S')")
    total = query("total", "result", "select sum(amount) from sales")
    world.put(macro(total, ports=[GEO, SALES, RESULT]))
    each = step(
        "macro_concurrent",
        macro="inner",
        driver={"table": "picks"},
        inputs={
            "geo": {"value": "Geography:{region}"},
            "sales": {"table": "sales", "filter": "region in (select member from {geo})"},
        },
        outputs={"result": {"table": "out", "tag": ["geo"]}},
    )
    world.run(each)
    assert world.rows("out") == [(37, "Cold"), (42, "World"), (5, "S")]
    world.sql("insert into picks values (null)")
    assert "1 of 4 calls failed" in world.fail(each)


def test_a_dimension_output_feeds_later_steps(world):
    choose = step("set_variable", variable="best", value="Geography:Cold")
    world.put(macro(choose, ports=[port("best", "output", "dimension")]))
    calling = step("macro_run", macro="inner", outputs={"best": {"variable": "geo"}})
    within = [where("region", "within", "{geo}")]
    world.run(calling, step("extract", source="sales", where=within, target="sales {geo}"))
    assert world.rows("sales Cold") == [("E", 7), ("N", 10), ("N", 20)]
    world.put(
        macro(choose | {"value": "Geography:Mars"}, ports=[port("best", "output", "dimension")])
    )
    assert "Mars" in world.fail(calling)


def test_a_dimension_that_is_used_as_one_value_is_pointed_out(world):
    for test, name in (("region = {geo}", "{geo}"), ("region in ({geo})", "{name}")):
        chosen = query("choose", "result", f"select from (select 'N' as region) t where {test}")
        world.put(macro(chosen, ports=[GEO, RESULT]))
        assert f"in (select member from {name})" in world.fail(call("Geography:Cold"))
    equal = step("extract", source="sales", where=[where("region", "equals", "{geo}")], target="t")
    for member, warns in (("Cold", True), ("N", False)):
        run = world.run(equal, given={"geo": {"type": "dimension", "value": f"Geography:{member}"}})
        assert ("is within the dimension" in warnings_of(run)) == warns


def test_a_roll_up_points_out_rows_on_a_parent(world):
    totals = [{"name": "amount", "column": "amount"}]
    roll = step("roll_up", source="sales", dimension="Geography", member="region", target="out")
    roll["aggregates"] = totals
    assert "such as “S”: 1." in warnings_of(world.run(roll))
    assert [m for (m,) in world.select("select member from out")] == ["World", "Cold", *"ENS"]
    assert "differs from the sum" in world.fail(roll | {"on_parent_rows": "fail"})
    assert not warnings_of(world.run(roll | {"on_parent_rows": "allow"}))


def test_a_roll_up_that_totals_each_member_first_gives_the_same_figures_and_types(world):
    world.sql("insert into sales values ('N', null), ('Cold', null), ('Mars', 1)")
    world.sql("alter table sales add rate float8 default 0.1, add source text default 'x'")
    totals = [{"name": name, "column": name} for name in ("amount", "rate")]
    totals += [{"name": "rows", "function": "count"}]
    totals += [{"name": "filled", "function": "count", "column": "amount"}]
    roll = {"source": "sales", "dimension": "Geography", "member": "region", "group_by": ["source"]}
    least = {"name": "least", "function": "minimum", "column": "amount"}
    world.run(
        step("roll_up", "first", aggregates=totals, target="first", **roll),
        step("roll_up", "direct", aggregates=[*totals, least], target="direct", **roll),
    )
    assert world.select("table first") == [row[:-1] for row in world.select("table direct")]
    assert world.columns("first") | {"least": "integer"} == world.columns("direct")


def test_a_roll_up_counts_each_row_once_at_each_level_and_reports_strays(world):
    world.sql("insert into sales values ('Cold', 100), ('Mars', 1), (null, 2)")
    roll = step(
        "roll_up",
        source="sales",
        dimension="Geography",
        member="region",
        aggregates=[{"name": "amount", "column": "amount"}],
        target="result",
    )
    assert "not among the members: 2" in warnings_of(world.run(roll))
    totals = {"World": 142, "Cold": 137, "N": 30, "E": 7, "S": 5}
    assert dict(world.select("select member, amount from result")) == totals
    inside = roll | {"dimension": "{geo}", "group_by": ["region"]}
    world.put(macro(inside, ports=[GEO, SALES, RESULT]))
    calling = call("Geography:S")
    calling["inputs"]["sales"] = {"table": "sales"}
    world.run(calling)
    assert world.rows("out") == [("S", "World", 1, "S", 5)]
