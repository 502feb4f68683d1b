"""The units of measurement and the currencies that are recognized, and conversions between units.

A unit is identified as in CLDR, by its dimension and its name: `length-mile`.
"""

# The size of each unit in its dimension's base unit, or None if translators do not convert it.
_SIZES_BY_DIMENSION: dict[str, dict[str, float | None]] = {
    "length": {
        "kilometer": 1000,
        "meter": 1,
        "centimeter": 0.01,
        "millimeter": 0.001,
        "mile": 1609.3,
        "yard": 0.9144,
        "foot": 0.3048,
        "inch": 0.0254,
    },
    "mass": {
        "tonne": 1000,
        "kilogram": 1,
        "gram": 1e-3,
        "milligram": 1e-6,
        "microgram": 1e-9,
        "ton": 907.2,
        "stone": 6.35,
        "pound": 0.4536,
        "ounce": 0.02835,
    },
    "volume": {
        "liter": 1,
        "deciliter": 0.1,
        "milliliter": 0.001,
        "gallon": 3.785,
        "pint": 0.473,
        "cup": 0.24,
        "tablespoon": 0.015,
        "teaspoon": 0.005,
    },
    "duration": {
        "century": 876_600,
        "decade": 87_660,
        "year": 8766,
        "month": 730.5,
        "week": 168,
        "day": 24,
        "hour": 1,
        "minute": 1 / 60,
        "second": 1 / 3600,
        "millisecond": None,
    },
    "area": {
        "hectare": 1e4,
        "acre": 4047,
        "square-kilometer": 1e6,
        "square-meter": 1,
        "square-mile": 2.59e6,
        "square-foot": 0.0929,
    },
    "speed": {
        "kilometer-per-hour": 1,
        "mile-per-hour": 1.609,
        "meter-per-second": 3.6,
        "knot": 1.852,
    },
    "temperature": {"celsius": 1, "fahrenheit": 5 / 9},
    "digital": dict.fromkeys(
        "terabyte gigabyte megabyte kilobyte byte gigabit megabit bit".split()
    ),
    "power": dict.fromkeys("gigawatt megawatt kilowatt watt".split()),
    "frequency": dict.fromkeys("gigahertz megahertz kilohertz hertz".split()),
    "electric": dict.fromkeys("volt ampere milliampere".split()),
    "concentr": dict.fromkeys("percent permille".split()),
}
UNIT_SIZES = {
    f"{dimension}-{unit}": size
    for dimension, units in _SIZES_BY_DIMENSION.items()
    for unit, size in units.items()
}
CURRENCIES = (
    "USD EUR GBP JPY CNY INR CAD AUD NZD HKD SGD TWD CHF SEK NOK DKK PLN CZK HUF RUB UAH TRY BRL "
    "MXN KRW THB ILS"
).split()
_METRIC_EQUIVALENTS = {
    "mile": "kilometer",
    "yard": "meter",
    "foot": "meter",
    "inch": "centimeter millimeter",
    "pound": "kilogram",
    "stone": "kilogram",
    "ounce": "gram",
    "gallon": "liter",
    "mile-per-hour": "kilometer-per-hour meter-per-second",
    "fahrenheit": "celsius",
}
_RELATIVE_TOLERANCE = 0.15
"""Translators round a converted amount: 20 feet become 6 or 7 metres."""


def get_dimension(unit: str) -> str:
    """Return the first part of a unit's id, such as "length" or "currency"."""
    return unit.partition("-")[0]


def is_conversion(
    amount: float, unit: str, other_amount: float, other_units: frozenset[str]
) -> bool:
    """Return whether `amount` of `unit` approximates `other_amount` of one of `other_units`.

    The metric equivalents of a customary `unit` are tried too, because their inflected names are
    often not recognized.
    """
    unit_size, dimension = UNIT_SIZES.get(unit), get_dimension(unit)
    if not unit_size:
        return False
    metric_names = _METRIC_EQUIVALENTS.get(unit.partition("-")[2], "").split()
    metric_units = {f"{dimension}-{name}" for name in metric_names}
    if unit.endswith("fahrenheit"):
        amount -= 32
    for target_unit in (metric_units | other_units) - {unit}:
        if get_dimension(target_unit) == dimension and (target_size := UNIT_SIZES.get(target_unit)):
            converted_amount = amount * unit_size / target_size
            tolerance = max(
                _RELATIVE_TOLERANCE * abs(converted_amount), min(1, converted_amount / 3)
            )
            if abs(converted_amount - other_amount) <= tolerance:
                return True
    return False
