"""The operations of a formula, and what each of them takes."""

from macroportal.messages import LabelledEnum, translatable


class Operation(LabelledEnum):
    ADD = "add", translatable("plus")
    SUBTRACT = "subtract", translatable("minus")
    MULTIPLY = "multiply", translatable("multiplied by")
    DIVIDE = "divide", translatable("divided by")
    ROUND = "round", translatable("rounded to decimals")
    ABSOLUTE = "absolute", translatable("without its sign")
    NEGATE = "negate", translatable("with the opposite sign")
    IF_BLANK = "if_blank", translatable("or, if blank")
    MONTH = "month", translatable("first day of its month")
    MONTH_END = "month_end", translatable("last day of its month")
    QUARTER = "quarter", translatable("first day of its quarter")
    YEAR = "year", translatable("its year")
    ADD_DAYS = "add_days", translatable("plus days")
    ADD_MONTHS = "add_months", translatable("plus months")
    DAYS_BETWEEN = "days_between", translatable("days until")
    TRIM = "trim", translatable("without outer spaces")
    UPPER = "upper", translatable("in capitals")
    LOWER = "lower", translatable("in lower case")
    JOIN_TEXTS = "join_texts", translatable("followed by")
    PART = "part", translatable("part of its text")
    REPLACE = "replace", translatable("with a text replaced")
    PAD = "pad", translatable("padded on the left")
    AS_TEXT = "as_text", translatable("as text")
    AS_NUMBER = "as_number", translatable("as a number")
    AS_DATE = "as_date", translatable("as a date")


ARITHMETIC = (Operation.ADD, Operation.SUBTRACT, Operation.MULTIPLY, Operation.DIVIDE)
SHIFTS = (Operation.ADD_DAYS, Operation.ADD_MONTHS)
# They need a second column or a value.
BINARY = (
    *ARITHMETIC,
    *SHIFTS,
    *(Operation.IF_BLANK, Operation.DAYS_BETWEEN, Operation.JOIN_TEXTS, Operation.REPLACE),
)
# The operations that take each of a formula's further fields.
TAKEN_BY = {
    "separator": (Operation.JOIN_TEXTS,),
    "start": (Operation.PART,),
    "length": (Operation.PART, Operation.PAD),
    "replacement": (Operation.REPLACE,),
    "decimal": (Operation.AS_NUMBER,),
    "date_order": (Operation.AS_DATE,),
}
