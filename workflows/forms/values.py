from macroportal.warehouse.values import DIMENSION, UNTYPED, ScalarType, Value
from macroportal.web.notation import standard


def typed_value(kind: str, text: str) -> Value:
    """What was typed in the local notation. Left empty, all but a string is NULL."""
    if kind == ScalarType.STRING:
        return Value.parse(kind, text)
    if kind == UNTYPED:
        return Value.from_json(text or None)
    return Value.parse(kind, (text if kind == DIMENSION else standard(text.strip())) or None)
