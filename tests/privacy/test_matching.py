"""What counts as personal data, and what an erasure matches."""

import json
import re
from pathlib import Path

import pytest

from domain.common.errors import InvalidInput
from domain.common.jsontext import dumps
from domain.privacy.detection import may_hold_personal_data
from domain.privacy.erasure import Eraser, Erasure, ErasureRequest, prefilter
from domain.privacy.scrubbing import PLACEHOLDER, Privacy, map_texts

CASES = [json.loads(line) for line in Path(__file__).with_name("personal.jsonl").read_text().splitlines()]
KEY = b"k" * 32
scrub = Privacy(KEY).scrub


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["fields"]["description"])
def test_personal_data_goes_and_lookalikes_stay(case):
    scrubbed = map_texts(case["fields"], scrub)
    assert (scrubbed == case["fields"]) == (not case["gone"])
    assert not [text for text in case["gone"] if text in re.sub(PLACEHOLDER, "", str(scrubbed))]
    assert map_texts(scrubbed, scrub) == scrubbed
    assert may_hold_personal_data(dumps(case["fields"])) or not case["gone"]


@pytest.mark.parametrize(
    "spellings",
    [
        ["ann+1@example.org", "Ann+1@Example.ORG", "ann%2B1%40example.org"],
        ["+49 30 901820", "+4930901820", "%2B49%2030%20901820", "+49 (0)30 901820"],
        ["4242424242424242", "4242-4242-4242-4242"],
        ["DE89370400440532013000", "de89 3704 0044 0532 0130 00"],
    ],
)
def test_a_value_has_one_placeholder_under_one_key(spellings):
    [placeholder] = {scrub(f"\\n{spelling} twice")[2:-6] for spelling in spellings}
    assert re.fullmatch(PLACEHOLDER, placeholder)
    assert Privacy(b"another key").scrub(spellings[0]) != placeholder


def erase(text, stored):
    return Eraser(KEY, [Erasure.of(ErasureRequest(text=text), KEY)]).erase(stored)


@pytest.mark.parametrize(
    ("text", "stored", "erased"),
    [
        ("Jane Doe", "JANE\nDOE's, jane_doe and jane%20doe", "[erased]'s, [erased] and [erased]"),
        ("tom", "C:\\Users\\tom, \\ntom and tomato", "C:\\Users\\[erased], \\n[erased] and tomato"),
        ("José", "Jos\\u00e9, Jos%C3%A9, Jose\u0301", "[erased], [erased], [erased]"),
        ("李伟", "用户李伟的订单", "用户[erased]的订单"),
        ("ann@example.org", "ann@example.org, mary.ann@example.org", "[erased], mary.ann@example.org"),
        ("ann@example.org", f"to {scrub('Ann@example.org')}", "to [erased]"),
        ("+49 30 901820", "call +4930901820", "call [erased]"),
        ("4711", "user-4711 paid 47.11 and 14711", "user-[erased] paid 47.11 and 14711"),
    ],
)
def test_an_erasure_matches_whole_words_however_they_are_written(text, stored, erased):
    assert erase(text, stored) == erased
    assert re.search(prefilter(text, KEY), stored, re.IGNORECASE | re.DOTALL)


@pytest.mark.parametrize("given", [{}, {"text": " "}, {"text": "a."}, {"text": "Jane", "user_id": "7"}])
def test_an_erasure_names_one_person(given):
    with pytest.raises(InvalidInput):
        Erasure.of(ErasureRequest.parse(given), KEY)
