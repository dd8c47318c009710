"""What a column's name says of its cells, where they do not say enough themselves."""

import re

_NUMBERED = (
    r"(gl|g l|sub|sous)? ?(account|acct|acc|compte|cpte?)|\w*konto|p[eé]riode?|section"
    r"|chapter|chapitre|cost cent(er|re)|wbs|version|rubrique|poste|pos|item"
)
# Each matches a whole name, since "Account balance" holds amounts and "Debit account" codes.
_CODE = re.compile(rf"{_NUMBERED}|(.* )?(code|id|no|nr|num|number|ref)|(code|n|no|num[eé]ro) .*")
_AMOUNT = re.compile(
    r"(.* )?(amount|balance|price|cost|total|\w*betrag|saldo|current period)( eur| usd| gbp)?"
    r"|(montant|solde|prix).*|d[eé]bit|cr[eé]dit|budget|actual"
)
_DATE = re.compile(
    r"(.* )?((?<!to )date|\w*datum)( .*)?|day|jour|month|mois|\w*ungstag|[eé]ch[eé]ance"
)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()))


def names_codes(name: str) -> bool:
    return bool(_CODE.fullmatch(_words(name)))


def names_amounts(name: str) -> bool:
    return bool(_AMOUNT.fullmatch(_words(name)))


def names_dates(name: str) -> bool:
    return bool(_DATE.fullmatch(_words(name)))
