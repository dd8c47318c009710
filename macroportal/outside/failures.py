"""What was at fault: the host, the password or the query."""

from macroportal.messages import Message, Problem


class Unopened(Problem):
    """The connection could not be made."""

    def __init__(self, fault: Message, reason: object) -> None:
        said = Message(
            "%(fault)s An administrator can test the connection to learn more.", fault=fault
        )
        super().__init__(said.template, **said.parameters)
        # The driver's own words name the host and the account, so only administrators see them.
        self.in_full = Message(
            "%(fault)s The driver says: “%(reason)s”",
            fault=fault,
            reason=" ".join(str(reason).split()),
        )


def unreachable(name: str, reason: object) -> Unopened:
    fault = Message("The host of the connection “%(name)s” cannot be reached.", name=name)
    return Unopened(fault, reason)


def wrong_password(name: str, reason: object) -> Unopened:
    fault = Message(
        "The user name or the password of the connection “%(name)s” was refused.", name=name
    )
    return Unopened(fault, reason)


def closed_database(name: str, reason: object) -> Unopened:
    fault = Message(
        "The host of the connection “%(name)s” answers, but does not open the database.", name=name
    )
    return Unopened(fault, reason)


def no_answer(name: str, seconds: int) -> Message:
    return Message(
        "The host of the connection “%(name)s” gave no answer within %(seconds)s s.",
        name=name,
        seconds=seconds,
    )


def lost(name: str) -> Problem:
    return Problem(
        "The host of the connection “%(name)s” stopped answering before the last row, so nothing "
        "was imported. Retry once it is back.",
        name=name,
    )


def refused_query(name: str, reason: object) -> Problem:
    return Problem(
        "The query failed in the database of “%(name)s”. In its own words: “%(reason)s”",
        name=name,
        reason=str(reason)[:2000],
    )


def not_a_read() -> Problem:
    return Problem("A connection is read-only. The query must be one SELECT that changes nothing.")


def bare_dimension() -> Problem:
    return Problem(
        "An outside database does not know the project’s dimensions. Put the variable in single "
        "quotes to send the member’s name."
    )
