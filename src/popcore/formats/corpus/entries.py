"""Conversion of the entries of a frequency list to the words of running text."""

import html
import re

from popcore.errors import InputError
from popcore.formats.cells import normalize_text
from popcore.formats.detokenise import join_clitics

# The two-digit suffix by which Korean dictionaries distinguish homographs, as in 가다01.
_NUMBERED_ENTRY = re.compile(r"([0-9](?<=[ㄱ-ㅣ가-힣].)[0-9])$", re.MULTILINE)
# 80 and above mark additions to the dictionary. Only short words, and the verbs derived from them,
# have ten or more homographs.
_HOMOGRAPH_NUMBER = re.compile(
    r"[0-9](?<=[ㄱ-ㅣ가-힣].)(?:(?<=[08])|(?<=다.)|(?<![가-힣]{3}.))[0-9]$", re.MULTILINE
)
_MIN_HOMOGRAPH_FRACTION = 0.02
_ENTITY = re.compile(r"&#?\w{1,30};")
# For each subword marker: the pattern of an entry, and the fraction of such entries above which a
# list is a subword vocabulary. "##" also starts hashtags, and "Ġ" is a Maltese letter.
_SUBWORD_MARKERS = {
    "@@": (re.compile(r"^.*[^@\n]@@$", re.MULTILINE), 0.001),
    "▁": (re.compile(r"^▁\w.*", re.MULTILINE), 0.001),
    "</w>": (re.compile(r"^.+</w>$", re.MULTILINE), 0.001),
    "##": (re.compile(r"^##\w.*", re.MULTILINE), 0.01),
    "Ġ": (re.compile(r"^Ġ\w.*", re.MULTILINE), 0.2),
}
_KEYLESS_TOKENS = (
    "'s 't 'd 'm 're 've 'll n't <s> </s> <unk> <pad> -lrb- -rrb- -lsb- -rsb- -lcb- -rcb-"
)
# The remainders of negated auxiliaries in a list whose tokeniser splits off each clitic.
_HOSTS_BY_CLITIC = {
    "'t": "ain aren couldn didn doesn don hadn hasn haven isn mustn needn shan shouldn wasn weren "
    "wouldn",
    "n't": "ai ca sha wo",
}


def _reject_subwords(text: str, entry_count: int, file_name: str) -> None:
    for marker, (pattern, max_fraction) in _SUBWORD_MARKERS.items():
        if marker in text and len(pieces := pattern.findall(text)) > max_fraction * entry_count:
            raise InputError(
                f"{file_name} lists subword pieces, such as {pieces[0][:30]!r}; "
                "count the words before they are split into pieces"
            )


def _remove_homograph_numbers(text: str, entry_count: int) -> str:
    """Remove the numbers if the list uses them throughout, which 01 to 09 are evidence of."""
    numbers = _NUMBERED_ENTRY.findall(text)
    padded_count = sum(number < "10" for number in numbers)
    other_count = sum("10" <= number < "80" for number in numbers)
    if padded_count > max(other_count, _MIN_HOMOGRAPH_FRACTION * entry_count):
        return _HOMOGRAPH_NUMBER.sub("", text)
    return text


def _clear_keyless_tokens(text: str) -> list[str]:
    """Split `text` into entries, with "" for each detached clitic or special symbol."""
    folded_entries = text.lower().replace("’", "'").split("\n")
    keyless_tokens = set(_KEYLESS_TOKENS.split())
    for clitic, hosts in _HOSTS_BY_CLITIC.items():
        if clitic in folded_entries:
            keyless_tokens.update(hosts.split())
    return [
        "" if folded_entry in keyless_tokens else entry
        for entry, folded_entry in zip(text.split("\n"), folded_entries, strict=True)
    ]


def normalize_entries(entries: list[str], file_name: str) -> list[str]:
    """Return the text to analyse for each of `entries`, which is "" if it has no key.

    Raises:
        InputError: If the entries are subword pieces.
    """
    if not entries:
        return []
    text = "\n".join(map(str.strip, entries))  # One string is faster to search than many.
    text = _ENTITY.sub(lambda match: html.unescape(match[0]).replace("\n", " "), text)
    text = normalize_text(text, file_name)
    _reject_subwords(text, len(entries), file_name)
    return join_clitics(_clear_keyless_tokens(_remove_homograph_numbers(text, len(entries))))
