"""The tokenizer that documents and queries share."""

import re
import unicodedata

import regex

# An ANSI control sequence, raw or as a log escapes it.
_CONTROL_SEQUENCE = re.compile(r"(?:\x1b|\\(?:u001[bB]|x1[bB]|033|e))\[[0-9;:?]*[A-Za-z]")
# These scripts put no space between words, or none before a suffix, so each character counts as a word.
_UNSPACED = r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{Hangul}\p{Line_Break=Complex_Context}]"
_FOLDED_WORD = regex.compile(rf"[{_UNSPACED}&&\p{{L}}]\p{{M}}*|[^ [{_UNSPACED}&&\p{{L}}]]+", regex.V1)
# A longer run is cut up. Postgres limits an index entry, and normalizing a run of marks takes quadratic time.
_WORD = regex.compile(r"[\p{L}\p{Nd}\p{Nl}][\p{L}\p{Nd}\p{Nl}\p{M}]{0,199}")
_ASCII_WORD = re.compile(r"[a-z0-9]{1,200}")
# Kana's voicing marks, like the vowel signs of Indic scripts, spell another word, so they stay.
_ACCENTS = regex.compile(r"[[\p{Inherited}\p{Hebrew}]&&\p{Mn}--[\u3099\u309a]]+", regex.V1)
# Unicode has no decomposition for these.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ħ": "h", "\N{LATIN SMALL LETTER DOTLESS I}": "i", "æ": "ae", "œ": "oe"}
)
_HUMP = regex.compile(r"\p{Lu}(?:(?<=\p{Ll}\p{M}*.)|(?<=[\p{L}\p{Nd}].)(?=\p{M}*\p{Ll}))")


def readings(text: str) -> list[list[str]]:
    """Return the text's words. If splitting at camelCase and colour codes gives other words, return those too."""
    displayed = _CONTROL_SEQUENCE.sub("", text)
    cut = _HUMP.sub(_with_space, text if len(displayed) == len(text) else _CONTROL_SEQUENCE.sub(" ", text))
    whole = _words(displayed)
    return [whole] if cut == displayed or (parts := _words(cut)) == whole else [whole, parts]


def _with_space(hump: regex.Match[str]) -> str:
    """This is faster than a replacement string, which `regex` would parse again on each call."""
    return f" {hump[0]}"


def in_label(words: list[str]) -> list[str]:
    """Mark words as those of a label, such as the tool's name, for broad searches. No other word has the mark."""
    return [f"@{word}" for word in words]


def _words(text: str) -> list[str]:
    """Split at whatever is not a letter or a digit, and fold letter case, width and accents."""
    if text.isascii():
        # This gives the same words several times faster.
        return _ASCII_WORD.findall(text.lower())
    decomposed = unicodedata.normalize("NFKD", " ".join(_WORD.findall(text))).casefold()
    return _FOLDED_WORD.findall(unicodedata.normalize("NFC", _ACCENTS.sub("", decomposed).translate(_PLAIN_LETTERS)))
