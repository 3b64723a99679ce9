"""Redaction of credentials in well-known formats."""

import re

REDACTED = "[redacted]"

# Each pattern has hints: lower-case substrings, one of which is in every match. Text with no hint skips the pattern.
# Group 1 is kept. Every pattern is anchored or bounded, to stay linear on hostile text.
_FORMATS: list[tuple[tuple[str, ...], str]] = [
    (("://",), r"(://[^\s/:@]{0,256}:)(?!\[redacted\]@)[^\s/?#\"<>]{1,256}(?=@[\w\[])"),
    (
        ("private key",),
        r"()-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----(?s:.*?)(?:-----END [A-Z ]{1,50}-----|\Z)",
    ),
    (("bearer ",), r"(?i)(\bbearer )(?=[\w.~+/-]{0,256}[0-9])[\w.~+/-]{16,}=*"),
    (("basic ",), r"(?i)(\bauthorization\W{1,5}basic )[a-z0-9+/]{8,}=*"),
    (("eyj",), r"(?<![\w-])()eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*"),
    (("akia", "asia"), r"\b()(?:AKIA|ASIA)[A-Z0-9]{16}\b"),
    (("ghp_", "gho_", "ghu_", "ghs_", "ghr_"), r"\b()gh[pousr]_[A-Za-z0-9]{30,}"),
    (("github_pat_", "glpat-"), r"\b()(?:github_pat_|glpat-)[\w-]{20,}"),
    (("xox",), r"\b()xox[abeprs]-[A-Za-z0-9-]{10,}"),
    (("hooks.slack.com",), r"(hooks\.slack\.com/services/)[\w/]{20,}"),
    (("sk-",), r"(?<![\w-])()sk-(?=(?:ant|proj)-|[\w-]{0,64}[A-Za-z0-9]{20})[\w-]{20,}"),
    (("k_live_", "k_test_", "whsec_"), r"\b()(?:[sr]k_(?:live|test)|whsec)_[A-Za-z0-9+/]{16,}=*"),
    (("aiza",), r"\b()AIza[\w-]{35}"),
    (("npm_", "hf_"), r"\b()(?:npm|hf)_[A-Za-z0-9]{34,}"),
    (("bck_",), r"\b()bck_[\w-]{32,}"),
    (
        ("key=", "token=", "secret=", "password="),
        r"(?i)((?:api[_-]?key|access[_-]?(?:key|token)|api_token|auth_token|secret|password)=)"
        r"(?=[\w.~+/%-]{0,256}[0-9])[\w.~+/%-]{6,}=*",
    ),
]
_PATTERNS = [(hint, re.compile(pattern)) for hints, pattern in _FORMATS for hint in hints]
_SHORTEST_MATCH = 6
_ANY_HINT = re.compile("|".join(re.escape(hint) for hint, _ in _PATTERNS))

_SECRET_NAME = re.compile(
    r"(?i)(?:x-)?(?:password|passwd|api[_-]?key|authorization|client[_-]?secret|secret[_-]?(?:access[_-]?)?key"
    r"|(?:access|refresh|auth|api)[_-]?token|private[_-]?key)"
)


def redact(text: str) -> str:
    if len(text) < _SHORTEST_MATCH or not _ANY_HINT.search(lowered := text.lower()):
        return text
    for hint, pattern in _PATTERNS:
        if hint in lowered:
            text = pattern.sub(rf"\g<1>{REDACTED}", text)
    return text


def is_secret_key(key: str) -> bool:
    """Return True if this JSON key marks its value as a credential, whatever the value's format."""
    return _SECRET_NAME.fullmatch(key) is not None
