"""Recognition of card, phone, resident registration and social security numbers.

The patterns apply to text in which digits, spaces and dashes have been folded to ASCII.
"""

import re
from collections.abc import Callable, Iterator

CONTEXT_LENGTH = 32
"""The number of characters on each side of a number that can affect its classification."""

_SEPARATOR = r"(?:-\n *|[-. /_()]{1,4})"
_COUNTRY_CODE = r"(?:(?:\+ ?|00)[1-9]\d{0,2}~?(?:0~)?|(?:1|82)~)?"
_EXTENSION = re.compile(r",? ?(?:x|ext\.?|extension|내선) ?\d{1,5}(?!\d)", re.IGNORECASE)
_LABEL = re.compile(
    r"(?:\b(?:tel|(?:tele|cell)?phone|call|dial|fax|mobile|cell|card|ssn)"
    r"|전화|연락처|휴대폰|핸드폰|팩스|카드|주민(?:등록)?번호|☎)"
    r"(?:number|no|me|us|is|at|on|번호|[은는이가:.#\s])*\Z",
    re.IGNORECASE,
)
_QUANTITY_PREFIX = re.compile(r"(?:[$£€¥₩] ?|\d\.|(?:USD|KRW|EUR) ?)\Z")
_QUANTITY_SUFFIX = re.compile(r"\.\d| ?(?:원|달러|명|%|(?:won|dollars|euros|bytes|people|km)\b)")
_DIGIT_GROUP = re.compile(r"\d+")
_GROUP_START = re.compile(r"\+ ?\(?\d|(?<!\d)\d")
_BIRTH_DATE = r"\d\d(?:0[1-9]|1[0-2])[0-3]\d"


def _passes_luhn_check(digits: str) -> bool:
    doubled = (sum(divmod(2 * int(digit), 10)) for digit in digits[-2::-2])
    return (sum(map(int, digits[::-2])) + sum(doubled)) % 10 == 0


def _are_years(groups: list[str]) -> bool:
    return all(len(group) == 4 and "1000" <= group <= "2100" for group in groups)


def _are_round(groups: list[str]) -> bool:
    return all(group[0] != "0" and group[-1] == "0" for group in groups)


def _is_quantity(match: re.Match[str]) -> bool:
    """Return whether `match` has a currency or a unit, or is part of a decimal fraction."""
    text, (start, end) = match.string, match.span()
    return bool(
        _QUANTITY_PREFIX.search(text, max(start - 4, 0), start) or _QUANTITY_SUFFIX.match(text, end)
    )


def _has_label(match: re.Match[str]) -> bool:
    start = match.start()
    return bool(_LABEL.search(match.string, max(start - CONTEXT_LENGTH, 0), start))


def _is_grouped_card(match: re.Match[str], groups: list[str]) -> bool:
    """Reject a list of years, and spaced numbers that are round, or ascend with no checksum."""
    if _are_years(groups[:4]):
        return False
    if "-" in match[0]:
        return True
    if _are_round(groups):
        return False
    return groups != sorted(groups) or _passes_luhn_check("".join(groups))


def _is_grouped_phone(match: re.Match[str], groups: list[str]) -> bool:
    """Reject spaced round numbers, and a day of the month that precedes a range of years."""
    if " " not in match[0] or match[0].startswith(("+", "010")) or _has_label(match):
        return True
    is_date = len(groups[0]) == 2 and _are_years(groups[1:])
    return not (is_date or (_are_round(groups) and not {"-", ")"} & set(match[0])))


def _is_international_phone(match: re.Match[str], groups: list[str]) -> bool:
    is_decimal = len(groups) == 2 and "." in match[0]
    return not (is_decimal or _is_quantity(match))


def _is_local_phone(match: re.Match[str], groups: list[str]) -> bool:
    """Reject a range of years or of round numbers. Without a dash, require a label."""
    first, second = map(int, groups)
    if (_are_years(groups) and first <= second) or _is_quantity(match):
        return False
    if _has_label(match):
        return True
    if "-" not in match[0] or _are_round(groups):
        return False
    if len(groups[0]) == 3:
        return first == 555 or not _are_years(groups[1:])
    return not (_are_years(groups) and first - second < 200)  # Years BC descend.


_UNGROUPED_IDENTIFIER = re.compile(
    rf"0[1-9]\d{{7,9}}|1?[2-9]\d{{9}}|8210\d{{8}}|{_BIRTH_DATE}[1-8]\d{{6}}|[3-6]\d{{14,15}}"
)


def _is_ungrouped_identifier(match: re.Match[str], groups: list[str]) -> bool:
    """Accept digits that have a label, the layout of an identifier, or a card's checksum."""
    [digits] = groups
    if _is_quantity(match):
        return False
    if digits.endswith("0000") and digits[0] != "0" and len(digits) < 13:
        return _has_label(match)
    is_card = 14 <= len(digits) <= 19 or (len(digits) == 13 and digits[0] == "4")
    if is_card and _passes_luhn_check(digits):
        return True
    is_identifier = _UNGROUPED_IDENTIFIER.fullmatch(digits) and not digits.endswith("0" * 8)
    return bool(is_identifier) or _has_label(match)


_Validator = Callable[[re.Match[str], list[str]], bool]
# In a pattern, ~ is a separator. At each digit group, the first layout that is valid applies.
_LAYOUT_SOURCES: list[tuple[str, _Validator | None]] = [
    (
        r"\d{4}(?:~\d{4}){3}(?:~\d{3})?|\d{4}~\d{6}~\d{4,5}|\d{4}(?:~\d{4}){2}~\d{3}",
        _is_grouped_card,
    ),
    (rf"{_BIRTH_DATE}~\d(?:\d{{6}}|\*{{6}})|\d{{6}} ?- ?[1-8]\d{{6}}", None),
    (r"\d{3}(?:-\d\d-| - \d\d - |\.\d\d\.| \d\d )\d{4}", _is_grouped_phone),
    (
        rf"{_COUNTRY_CODE}(?:0[1-9]\d{{0,3}}~\d{{3,4}}~?\d{{4}}|01\d{{4,5}}~\d{{4}}"
        r"|\d{3}~\d{3}~\d{4}|\d{3}(?:\) ?|-)\d{7})"
        r"|(?:\+ ?|00)?82~?(?:0~)?\d\d?~\d{3,4}~\d{4}"
        r"|0[1-9]\d{2,3}~\d{3}~?\d{3}|0[1-9](?:(?: \d\d){4}|(?:\.\d\d){4}|(?:-\d\d){4})",
        _is_grouped_phone,
    ),
    (r"(?:\+\(?|00)[1-9](?:~?\d){7,14}", _is_international_phone),
    (r"[1-9]\d{2,3}(?: ?- ?|[. ])\d{4}", _is_local_phone),
    (r"\d{7,19}", _is_ungrouped_identifier),
]
_LAYOUTS = [
    (re.compile(rf"(?:{source.replace('~', _SEPARATOR)})(?!\d)"), validator)
    for source, validator in _LAYOUT_SOURCES
]


def _match_number(text: str, start: int) -> int | None:
    """Return the end of the private number that begins at `text[start]`, if there is one."""
    for pattern, is_valid in _LAYOUTS:
        match = pattern.match(text, start)
        if match and (is_valid is None or is_valid(match, _DIGIT_GROUP.findall(match[0]))):
            return (_EXTENSION.match(text, match.end()) or match).end()
    return None


def iter_private_numbers(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Yield the span of each private number that begins in the digit groups `text[start:end]`."""
    index = max(start - 3, 0)  # Include a plus sign.
    while group := _GROUP_START.search(text, index, end):
        index = group.start()
        if number_end := _match_number(text, index):
            yield index, number_end
        index = number_end or index + 1
