"""Reads a column of numbers exactly, with the decimal mark that its own values prove."""

import re

from agents.tables.cells import EXACT, Cells, Reading, matches
from agents.tables.names import literal

_DIGITS = 38  # DuckDB's widest DECIMAL
_SPACES, _APOSTROPHES, _MINUS = " \u00a0\u202f\u2009", "'\u2019", "\u2212\u2013-"
_CODES = "USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|SGD|HKD"
_CURRENCY = rf"(?:(?:US|CA|AU|NZ|HK|[ACRS])?\$|[€£¥₹₩₽₺₪]|{_CODES}|kr\.?|zł|Kč)"
_SYMBOLS = {"USD": "$", "US$": "$", "EUR": "€", "GBP": "£"}


def _spelling(mark: str, group: str) -> str:
    """A pattern that Python and DuckDB read alike."""
    whole = (
        rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}][0-9]{{3}})+"
        rf"|[1-9][0-9]{{0,2}}(?:[{_APOSTROPHES}{_SPACES}][0-9]{{3}})+"
        rf"|[1-9][0-9]?(?:[{group}][0-9]{{2}})+[{group}][0-9]{{3}})"  # as in India
    )
    digits, gap, sign = f"(?:{whole}(?:[{mark}][0-9]+)?|[{mark}][0-9]+)", f"[{_SPACES}]*", f"[+{_MINUS}]"
    amount = f"(?:{_CURRENCY}{gap}{digits}|{digits}(?:{gap}(?:{_CURRENCY}|%))?)"
    return rf"{sign}?{amount}|{amount}-|\({amount}\)|{_CURRENCY}{gap}(?:{sign}{digits}|\({digits}\))"


_SPELLINGS = {".": _spelling(".", ","), ",": _spelling(",", ".")}
_MARKED = rf"{EXACT}-?[0-9]+(?:\.[0-9]+)?"
_ANY = re.compile("|".join([*_SPELLINGS.values(), _MARKED]))
_CODE = r"0[0-9]+|\+[0-9]{7,}|[0-9]{19,}"  # as a number it would lose a zero, a plus or its last digits


def is_number(text: str) -> bool:
    return len(text) < 100 and bool(_ANY.fullmatch(text))


def read(cells: Cells) -> Reading:
    [(code, other)] = cells.select(
        f"min(line) FILTER ({matches('v', _CODE)}), min(line) FILTER (NOT {matches('v', '-?[0-9]{1,18}')})"
    )
    if code:
        return cells.as_text(f"The column {cells.name} is text, to keep values such as {cells.at(code)} as written.")
    return _read_spelled(cells) if other else Reading("integer", f"{cells.value}::BIGINT")


def _read_spelled(cells: Cells) -> Reading:
    fits = f"{matches('v', _SPELLINGS['.'])}, {matches('v', _SPELLINGS[','])}"
    found = cells.select(
        f"""{fits}, starts_with(v, {literal(EXACT)}), regexp_matches(v, '[.,][0-9]'), min(line)""",
        "GROUP BY ALL ORDER BY 5",
    )
    firsts: dict[str, int] = {}
    for point, comma, is_exact, has_mark, line in found:
        kind = ("either" if has_mark else "whole") if point and comma else "." if point else "," if comma else "odd"
        firsts.setdefault("exact" if is_exact else kind, line)
    if "odd" in firsts:
        cause = f"{cells.at(firsts['odd'])} is not a number"
        if firsts.keys() <= {"odd", "whole"}:  # as ids and postcodes often are
            return cells.as_text(f"The column {cells.name} is text, because {cause}.")
        return cells.unusable("decimal", cause)
    if "." in firsts and "," in firsts:
        return cells.unusable("decimal", f"{cells.at(firsts['.'])} and {cells.at(firsts[','])} differ in decimal mark")
    mark = "." if "." in firsts else "," if "," in firsts else cells.hints.get("decimal_mark")
    if mark is None and "either" in firsts:
        cause = (
            f"in {cells.at(firsts['either'])} the mark may be for decimals or for thousands, and no value shows which"
        )
        return cells.unusable("decimal", cause, f"Give the hints {cells.hint('decimal_mark', '.', ',')}")
    return _converted(cells, mark or ".")


def _converted(cells: Cells, mark: str) -> Reading:
    def digits(value: str) -> str:
        bare = f"regexp_extract(replace({value}, 'kr.', ''), '[.,]?[0-9](?:.*[0-9])?')"
        spelled = f"replace(regexp_replace({bare}, '[^0-9{mark}]', '', 'g'), ',', '.')"
        return f"(CASE WHEN starts_with({value}, {literal(EXACT)}) THEN {bare} ELSE {spelled} END)"

    found = cells.select(
        f"""regexp_extract(v, {literal(f"{_CURRENCY}|%")}), min(line),
        max(strlen(split_part({digits("v")}, '.', 1))), max(strlen(split_part({digits("v")}, '.', 2)))""",
        "GROUP BY ALL ORDER BY 2",
    )
    units = {_SYMBOLS.get(unit, unit.rstrip(".")): line for unit, line, _, _ in reversed(found)}
    if "%" not in units:  # an amount may go without its currency, but 5 beside 5% is anyone's guess
        units.pop("", None)
    if len(units) > 1:
        one, another, *_ = sorted(units.values())
        return cells.unusable("decimal", f"{cells.at(one)} and {cells.at(another)} are in different units")
    whole, scale = max(row[2] for row in found), max(row[3] for row in found)
    text = f"(CASE WHEN regexp_matches({cells.raw}, '[({_MINUS}]') THEN '-' ELSE '' END || {digits(cells.value)})"
    if "%" in units:
        text, scale = f"({text} || 'e-2')", scale + 2
    if not units and not scale and whole <= 18:
        return Reading("integer", f"{text}::BIGINT")
    scale = max(scale, 2)  # so that 12.5 from a workbook is spelled as 12.50 from a CSV file is
    if whole + scale > _DIGITS:
        return cells.unusable("decimal", f"its numbers need more than {_DIGITS} digits")
    width = 18 if whole <= 12 and scale <= 4 else _DIGITS  # the narrow one is much faster
    said = {unit: "percentages, read as fractions" if unit == "%" else f"amounts in {unit}" for unit in units}
    notes = [f"The column {cells.name} holds {what}." for what in said.values()]
    return Reading("decimal", f"{text}::DECIMAL({width}, {scale})", notes)
