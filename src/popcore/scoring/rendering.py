"""An explanation as a table of plain text, and as HTML."""

import math
from collections.abc import Mapping, Sequence
from html import escape

from popcore.core.scoring.explainer import Word
from popcore.scoring.features import POPULARITY_FEATURES
from popcore.utils.tables import format_table, replace_unprintable

_POPULARITY_HEADER = ("#", "word", "key", "count", "df", "head", "pair", "p(w|h)", "share")
_FLUENCY_HEADER = ("log p", "fluency", "")
_LEFT_ALIGNED_COLUMNS = (1, 2, 5)
_WEAKEST_MARK = "<- weakest"

# Translucent backgrounds under the page's own text colour suit light and dark themes.
_NEGATIVE_RGB, _POSITIVE_RGB = "230,97,1", "33,133,220"  # Distinct under colour blindness too.
_MAX_OPACITY = 0.55
_COLOUR_SCALE = 8  # The nats at which a word has three quarters of _MAX_OPACITY.
# keep-all stops a browser from breaking a line inside a Korean word.
_TEXT_STYLE = (
    "white-space:pre-wrap;word-break:keep-all;overflow-wrap:anywhere;font-size:1.2em;line-height:2"
)
_TABLE_STYLE = "white-space:nowrap;font-size:0.9em;font-variant-numeric:tabular-nums"
_WORD_STYLE = "padding:0.1em 0.15em;border-radius:0.2em"
_WEAKEST_STYLE = "font-weight:bold;text-decoration:underline wavy;text-underline-offset:0.3em"


def format_text(words: Sequence[Word], features: Mapping[str, float], weakest: Word | None) -> str:
    """Return a table with a row for each of `words`, followed by the values of `features`."""
    table = format_table(_create_rows(words, weakest), _LEFT_ALIGNED_COLUMNS)
    return "\n".join([table, "", *_format_features(features)])


def format_html(
    text: str, words: Sequence[Word], features: Mapping[str, float], weakest: Word | None
) -> str:
    """Return `text` with `words` coloured by `fluency_share`, and the table in a `details`."""
    parts, position = [], 0
    for word in words:
        # Words that a teacher splits from one token may have the same span.
        start, end = max(word.start, position), max(word.end, position)
        parts.append(_escape_text(text[position:start]))
        parts.append(_format_word(text[start:end], word, len(words), word is weakest))
        position = end
    parts.append(_escape_text(text[position:]))
    legend = ""
    if weakest is not None:
        legend = (
            f"<div>Weakest word: <b>{_escape_text(weakest.text)}</b>. "
            "Orange lowers fluency, and blue raises it.</div>"
        )
    table = _format_html_table(_create_rows(words, weakest)) if words else ""
    feature_lines = "".join(f"<div>{line}</div>" for line in _format_features(features))
    return (
        # The classes stop MathJax from typesetting the text between two dollar signs.
        '<div class="tex2jax_ignore mathjax_ignore">'
        f'<div style="{_TEXT_STYLE}">{"".join(parts)}</div>'
        f"{legend}<details><summary>Scores</summary>{table}{feature_lines}</details></div>"
    )


def _format_html_table(rows: Sequence[Sequence[str]]) -> str:
    """Return a `table`. A `pre` would be ragged, since Hangul is not two monospace cells wide."""

    def format_row(row: Sequence[str], tag: str) -> str:
        cells = (
            f'<{tag} style="padding:0.1em 0.5em;'
            f'text-align:{"left" if i in _LEFT_ALIGNED_COLUMNS else "right"}">'
            f"{_escape_text(cell)}</{tag}>"
            for i, cell in enumerate(row)
        )
        return f"<tr>{''.join(cells)}</tr>"

    header, *body = rows
    return (
        f'<div style="overflow-x:auto"><table style="{_TABLE_STYLE}">'
        f"<thead>{format_row(header, 'th')}</thead>"
        f"<tbody>{''.join(format_row(row, 'td') for row in body)}</tbody></table></div>"
    )


def _create_rows(words: Sequence[Word], weakest: Word | None) -> list[tuple[str, ...]]:
    rows: list[tuple[str, ...]] = [_POPULARITY_HEADER + (_FLUENCY_HEADER if weakest else ())]
    for number, word in enumerate(words, 1):
        head = "(root)" if word.head is None else f"{word.head + 1} {words[word.head].text}"
        key_cells, arc_cells, share = ("(stop word)", "", ""), ("", ""), ""
        if word.key is not None:
            key_cells, share = (word.key, f"{word.count:,}", f"{word.df:,}"), f"{word.share:.3f}"
        if word.probability is not None:
            arc_cells = f"{word.pair_count:,}", f"{word.probability:.2e}"
        row: tuple[str, ...] = (str(number), word.text, *key_cells, head, *arc_cells, share)
        if weakest is not None:
            mark = _WEAKEST_MARK if word is weakest else ""
            row += (f"{word.log_probability:.2f}", f"{word.fluency_share:.3f}", mark)
        rows.append(row)
    return rows


def _format_features(features: Mapping[str, float]) -> list[str]:
    """Return a line with the features of Kim et al., and a line with the others."""
    values = [f"{name} {round(value, 3):g}" for name, value in features.items()]
    split_index = len(POPULARITY_FEATURES)
    return [", ".join(values[:split_index]), ", ".join(values[split_index:])]


def _escape_text(text: str) -> str:
    return escape("\n".join(map(replace_unprintable, text.split("\n"))))


def _format_word(text: str, word: Word, word_count: int, is_weakest: bool) -> str:
    if word.fluency_share is None:
        return _escape_text(text)
    # A share shrinks with the length of the text, and the colour must not.
    intensity = math.tanh(word.fluency_share * word_count / _COLOUR_SCALE)
    rgb = _NEGATIVE_RGB if intensity < 0 else _POSITIVE_RGB
    style = f"background:rgba({rgb},{_MAX_OPACITY * abs(intensity):.2f});{_WORD_STYLE}"
    if is_weakest:
        style += f";{_WEAKEST_STYLE}"
    title = f"log probability {word.log_probability:.2f}, fluency share {word.fluency_share:.3f}"
    return f'<span style="{style}" title="{title}">{_escape_text(text)}</span>'
