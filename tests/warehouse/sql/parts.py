"""Text that is hard to quote, and SQL with its variables filled in."""

from hypothesis import strategies as st

from macroportal.warehouse.sql import templates
from macroportal.warehouse.sql.values import Value

AWKWARD = st.lists(
    st.sampled_from(
        [*"'\"\\%;{}$e\n é1", "--", "/*", "*/", "$$", "$a$", "{x}", "{{x}}", "''", "\\'", "😀"]
    ),
    max_size=8,
).map("".join)


def render(text, null_matches=False, **variables):
    values = {k: v if isinstance(v, Value) else Value.from_json(v) for k, v in variables.items()}
    return templates.script(text).render(values, None, null_matches=null_matches)
