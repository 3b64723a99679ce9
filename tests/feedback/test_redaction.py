import json
import random
import string
from pathlib import Path

import pytest

from backchannel_client.redaction import redact_json
from tests.support.mcp import connect

LINES = (Path(__file__).parents[1] / "support/redaction.jsonl").read_text().splitlines()
PEM_HEADER = "-----BEGIN {} KEY-----".format("PRIVATE")


def filled(line, seed):
    """Return a case's fields, its result, and the secrets that were put into it."""
    chance = random.Random(f"{seed}{line}")
    token = f"{chance.getrandbits(128):032x}"
    word = "".join(chance.choices(string.ascii_lowercase if seed % 2 else string.ascii_letters, k=14))
    case = json.loads(line.replace("<TOKEN>", token).replace("<WORD>", word).replace("<PEM_HEADER>", PEM_HEADER))
    return case["fields"], case["result"], (token, word)


def assert_result(stored, fields, result, secrets):
    if result == "unchanged":
        assert {name: stored[name] for name in fields} == fields
    else:
        assert not [secret for secret in secrets if secret in json.dumps(stored)], fields


@pytest.mark.parametrize("seed", range(20))
def test_the_rules_hold_for_any_secret_and_change_nothing_twice(seed):
    for line in LINES:
        fields, result, secrets = filled(line, seed)
        assert_result(redacted := redact_json(fields), fields, result, secrets)
        assert redact_json(redacted) == redacted


def test_credentials_are_not_stored_and_innocent_text_is(project):
    for line in LINES:
        fields, result, secrets = filled(line, 0)
        report = project.report(project.submit(**fields))
        assert_result(report, fields, result, secrets)
        assert bool(report["repairs"]) == (result == "removed"), fields


def test_a_value_sent_as_json_text_over_mcp_is_redacted(project):
    with connect(f"{project.server.url}/mcp", project.keys["submit"]) as agent:
        sent = agent.call("submit_feedback", category="tool_error", description="x", observed_value='{"pwd": 48151623}')
    assert project.report(sent["id"])["observed_value"] == {"pwd": "[redacted]"}
