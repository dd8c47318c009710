"""Working out a dimension's tree from the rows of a table."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, pairwise
from typing import TypeAlias

from macroportal.messages import Message, Problem
from macroportal.warehouse.dimensions.members import Member

MAX_MEMBERS = 1_000_000
MAX_LEVELS = 50
MAX_MEMBER_LENGTH = 500

Row: TypeAlias = Sequence[str | None]
# A member and its parent, which a root lacks.
Link: TypeAlias = tuple[str, str | None]


def links_of_pairs(rows: Iterable[Row]) -> Iterator[Link]:
    for member, parent in rows:
        if member is not None:
            yield member, parent
        elif parent is not None:
            raise Problem(
                "A row under “%(parent)s” has no member. Name it, or remove the row.", parent=parent
            )


def links_of_levels(rows: Iterable[Row]) -> Iterator[Link]:
    """A ragged hierarchy leaves a level blank, or repeats the name above it."""
    for row in rows:
        names = [name for name, _ in groupby(name for name in row if name is not None)]
        for parent, member in pairwise([None, *names]):
            assert member is not None
            yield member, parent


def parents_of(links: Iterable[Link]) -> dict[str, str | None]:
    parents: dict[str, str | None] = {}
    for member, parent in links:
        if (known := parents.setdefault(member, parent)) != parent:
            raise Problem(
                "The member “%(member)s” has two parents: %(first)s and %(second)s. Keep one, or "
                "give the two members different names.",
                member=member,
                first=_quoted(known),
                second=_quoted(parent),
            )
    return parents


def unlisted_parents(parents: dict[str, str | None]) -> list[str]:
    return sorted({name for name in parents.values() if name is not None} - parents.keys())


def tree(parents: dict[str, str | None]) -> list[Member]:
    """All members, level by level. A parent that has no row of its own is a root."""
    children: dict[str | None, list[str]] = {None: unlisted_parents(parents)}
    for name, parent in parents.items():
        children.setdefault(parent, []).append(name)
    members = [Member(name, None, 0, name not in children, [name]) for name in children[None]]
    # The list grows as it is walked.
    for above in members:
        _check_size(above, len(members))
        for name in children.get(above.member, ()):
            path = [*above.path, name]
            members.append(Member(name, above.member, above.depth + 1, name not in children, path))
    if unreached := parents.keys() - {member.member for member in members}:
        raise Problem(
            "These members form a cycle, each under the next: %(members)s. Correct one parent; "
            "a root has none.",
            members=" → ".join(_cycle(parents, min(unreached)))[:1000],
        )
    return members


def _check_size(member: Member, total: int) -> None:
    if total > MAX_MEMBERS:
        raise too_many_members()
    if member.depth >= MAX_LEVELS:
        raise Problem(
            "The member “%(member)s” lies below the limit of %(limit)s levels. Check its parents.",
            member=member.member,
            limit=MAX_LEVELS,
        )
    if len(member.member) > MAX_MEMBER_LENGTH:
        raise Problem(
            "The member “%(member)s…” is longer than %(limit)s characters. Shorten it.",
            member=member.member[:60],
            limit=MAX_MEMBER_LENGTH,
        )


def too_many_members() -> Problem:
    return Problem(
        "A dimension holds at most %(limit)s members. Leave out its lowest level.",
        limit=MAX_MEMBERS,
    )


def _cycle(parents: dict[str, str | None], name: str) -> list[str]:
    places: dict[str, int] = {}
    while name not in places:
        places[name] = len(places)
        name = parents[name] or ""
    return [*list(places)[places[name] :], name]


def _quoted(parent: str | None) -> Message:
    if parent is None:
        return Message("none (it is a root)")
    return Message("“%(name)s”", name=parent)
