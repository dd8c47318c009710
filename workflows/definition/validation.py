"""pydantic's errors as translatable messages with the path of each bad field."""

from collections.abc import Iterator
from typing import TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from macroportal.messages import FieldPath, Invalid, Message, Problem

M = TypeVar("M", bound=BaseModel)


def validate(model: type[M], data: object) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        raise Invalid(pair for item in error.errors() for pair in _explain(item)) from None


def _explain(error: ErrorDetails) -> Iterator[tuple[FieldPath, Message]]:
    path = tuple(part for part in error["loc"] if part != "[key]")
    cause = error.get("ctx", {}).get("error")
    problem = cause.args[0] if isinstance(cause, ValueError) and cause.args else None
    if isinstance(problem, Invalid):
        yield from (((*path, *inner), message) for inner, message in problem.errors)
    elif isinstance(problem, Problem):
        yield path, problem.message
    else:
        yield (
            path,
            Message(problem)
            if isinstance(problem, str) and "%" not in problem
            else _message(error),
        )


def _message(error: ErrorDetails) -> Message:
    limits = error.get("ctx", {})
    match error["type"].split("_"):
        case ["missing"] | ["string", "too", "short"]:
            return Message("This is required.")
        case ["extra", "forbidden"]:
            return Message("The key “%(key)s” is unknown here.", key=str(error["loc"][-1]))
        case ["string", "too", "long"]:
            return Message("Use at most %(limit)s characters.", limit=limits["max_length"])
        case ["too", "long"]:
            return Message("Give at most %(limit)s of these.", limit=limits["max_length"])
        case ["too", "short"]:
            return Message("Give at least %(limit)s of these.", limit=limits["min_length"])
        case ["greater", "than"]:
            return Message("This must be more than %(limit)s.", limit=limits["gt"])
        case ["greater", "than", "equal"]:
            return Message("This must be at least %(limit)s.", limit=limits["ge"])
        case ["less", "than", "equal"]:
            return Message("This must be at most %(limit)s.", limit=limits["le"])
        case ["enum"] | ["literal", "error"]:
            choices = limits["expected"].replace(" or ", ", ")
            return Message("Choose one of: %(choices)s.", choices=choices)
        case ["string", *_]:
            return Message("This must be text.")
        case ["int", *_]:
            return Message("This must be a whole number.")
        case ["float" | "decimal" | "finite", *_]:
            return Message("This must be a number.")
        case ["bool", *_]:
            return Message("This must be true or false.")
        case ["list" | "tuple", *_]:
            return Message("This must be a list.")
        case ["dict" | "model", *_]:
            return Message("This must be an object with keys and values.")
        case ["less", "than"]:
            return Message("This must be less than %(limit)s.", limit=limits["lt"])
    return Message("This is not valid.")
