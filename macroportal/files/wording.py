"""Saying which file a message is about."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from macroportal.messages import Message, Problem

_MOST_NAMED = 10


def about(path: str, reason: Message) -> Message:
    return Message("“%(path)s”: %(reason)s", path=path, reason=reason)


def naming(path: str) -> AbstractContextManager[None]:
    return explained(partial(about, path))


@contextmanager
def explained(reword: Callable[[Message], Message]) -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        raise Problem.of(reword(problem.message)) from problem


def named(paths: Sequence[str]) -> str:
    """The first ones, and how many there are if those are not all."""
    return ", ".join(paths[:_MOST_NAMED]) + f"… ({len(paths)})" * (len(paths) > _MOST_NAMED)
