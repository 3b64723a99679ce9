"""Apprise's services get alerts from the same outbox, and reporters' text stays text in each."""

import asyncio
import re
import socket

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.pagerduty import PAGERDUTY_API_LOOKUP
from apprise.plugins.slack import NotifySlack
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from domain.alerts.escaping import for_any_chat, for_slack
from domain.alerts.models import Alert
from domain.alerts.payloads import AlertMessage
from domain.alerts.wording import title_and_text
from domain.issues.models import Issue
from providers.apprise_services import notify
from tests.alerts.receivers import add_rule, rules_of, wait_until_delivered
from tests.support.servers import eventually

HOSTILE = "*bold* _lean_ ~gone~ `code` <b>tag</b> <!channel> <@1> @everyone [a](b) www.evil.example ||hid|| get_quote"


def test_a_mail_arrives_as_plain_text(project, mailbox):
    add_rule(project, mailbox.url, format="apprise")
    issue_id = project.grouped(project.submit(HOSTILE, tool_name="pay\r\nBcc: thief@example.test"))["issue_id"]
    wait_until_delivered(project)

    [mail] = mailbox.messages
    text = mail.get_content()
    assert (mail.get_content_type(), mail["To"], mail["Bcc"]) == ("text/plain", "secret-team@example.test", None)
    assert mailbox.subjects() == [f"[{project.name}] New issue: {HOSTILE}"]
    assert HOSTILE in text.replace("\u200b", "")
    assert (f"{project.server.url}/issues/{issue_id} " in text, "www.evil" in text) == (True, False)
    assert rules_of(project)[0]["destination"] == "mailto://"


def test_a_failed_delivery_is_tried_again(project, receiver):
    receiver.failures_left = 1
    add_rule(project, f"json://127.0.0.1:{receiver.server_port}", format="apprise")
    project.submit("the cache is stale")
    assert eventually(lambda: rules_of(project)[0]["last_error"]) == "Apprise could not deliver it"
    receiver.start()
    wait_until_delivered(project)
    assert [alert["title"] for alert in receiver.alerts()] == [f"[{project.name}] New issue: the cache is stale"]


def texts_in(value):
    if isinstance(value, dict | list):
        return " ".join(map(texts_in, value.values() if isinstance(value, dict) else value))
    return str(value)


@pytest.mark.parametrize(
    "url",
    [
        f"discord://1234567890/{'t' * 64}",
        f"discord://1234567890/{'t' * 64}?format=markdown",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
        "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?format=markdown&blocks=yes",
        "pagerduty://integration@key",
        "mmost://127.0.0.1:PORT/3ccdd113474722377935511fc85d3dd4",
    ],
)
def test_no_markup_reaches_a_chat_service(url, receiver, monkeypatch):
    """Apprise's own plugins write the requests, and post them to a receiver on loopback."""
    look_up = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest: look_up(host, *rest) if host == "127.0.0.1" else [])
    monkeypatch.setattr(NotifyDiscord, "notify_url", receiver.url)
    monkeypatch.setattr(NotifySlack, "webhook_url", receiver.url)
    for region in PAGERDUTY_API_LOOKUP:
        monkeypatch.setitem(PAGERDUTY_API_LOOKUP, region, receiver.url)
    receiver.start()
    issue = Issue.model_construct(id="1", title=HOSTILE, tool_name=HOSTILE, severity="low", count=1, session_count=1)
    alert = Alert.model_construct(kind="issue.new", environment=HOSTILE)
    message = AlertMessage(alert, "shop", "http://127.0.0.1", [(alert, issue)])
    asyncio.run(notify(url.replace("PORT", str(receiver.server_port)), lambda chat: title_and_text(message, chat)))

    sent = texts_in(receiver.alerts()).replace("\\", "")
    assert "get_quote" in sent
    assert not re.search(r"\*bold|_lean|~gone|`code|<b>|<!channel|<@|@everyone|\]\(b|www\.evil|\|\|", sent)


@given(st.text(st.sampled_from(r"*_~`<>[]()!@#&;:|. ab1" + "\n")))
@example("**a** __b__ a_b_ <http://a.b> &amp; ![a](b)")
def test_escaped_text_has_no_markup(text):
    escaped = f"x {for_any_chat(text)}".strip()
    [parts] = [token.children for token in MarkdownIt().enable("strikethrough").parse(escaped) if token.children]
    assert [(part.type, part.content) for part in parts] == [("text", escaped)]
    assert not re.search(r"[*~`<>]|\b_|_\b|&(?!amp;|lt;|gt;)", for_slack(text))
