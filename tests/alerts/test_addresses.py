"""A project's admin has no way into the private network, and a URL's secrets stay secret."""

import asyncio

import httpx2
import pytest

from providers.public_http import NotPublic, PublicTransport
from tests.alerts.receivers import add_receiver, rules_of, send_test, try_rule, wait_until_delivered
from tests.support.servers import eventually

# Nothing is ever sent to this: it is only given to the address check, and in requests that are refused.
PUBLIC = "93.184.216.34"


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost", "[::1]", "2130706433", "[::ffff:127.0.0.1]", "x@127.1"])
def test_an_admin_cannot_name_a_private_address(project, receiver, host):
    answer = try_rule(project, url=f"http://{host}:{receiver.server_port}/")
    assert (answer.status_code, rules_of(project)) == (403, [])


def test_only_the_instance_scope_sets_an_apprise_url_or_moves_a_privileged_rule(project, receiver):
    apprise = {"url": f"json://127.0.0.1:{receiver.server_port}/", "format": "apprise"}
    assert try_rule(project, **apprise).status_code == 403
    assert try_rule(project, "instance", url=receiver.url).json()["privileged"]
    for moved in ({"url": receiver.url + "/elsewhere"}, {"url": f"https://{PUBLIC}/"}, apprise):
        assert try_rule(project, **moved).status_code == 403
    assert try_rule(project, url=receiver.url, format="slack").status_code == 403

    narrowed = try_rule(project, types=["issue.new"]).json()
    assert (narrowed["privileged"], narrowed["secret"]) == (True, None)
    receiver.start()
    assert send_test(project, "rule")["delivered"]


def test_an_admins_rule_is_checked_at_each_delivery_even_after_the_operator_narrows_it(project, receiver):
    add_receiver(project, receiver.start(), name="rule")
    # This is the state of an admin's rule whose host has come to resolve to a private address.
    project.server.sql("UPDATE alert_targets SET privileged = false WHERE project_id = %s", [project.id])
    assert not try_rule(project, "instance", types=["issue.new"]).json()["privileged"]
    assert try_rule(project, "instance", format="apprise").json()["field"] == "url"
    assert try_rule(project, url=receiver.url + "/elsewhere").status_code == 403

    project.submit()
    assert eventually(lambda: rules_of(project)[0]["last_error"]) == "its address is not a public one"
    assert send_test(project, "rule") == {"delivered": False, "error": "its address is not a public one"}
    assert receiver.attempts == []
    project.http.delete("/api/alert-rules/rule").raise_for_status()


def test_a_redirect_is_not_followed(project, new_receiver):
    first, second = new_receiver().start(), new_receiver().start()
    first.failures_left, first.failure = 1, (307, {"Location": second.url})
    assert send_test(project, add_receiver(project, first).name)["error"] == "it answered HTTP 307"
    assert second.attempts == []


def test_the_connection_goes_to_the_address_that_was_checked():
    answers, sent = iter([[PUBLIC], ["127.0.0.1"], [PUBLIC, "127.0.0.1"]]), []

    async def resolve(_):
        return next(answers)

    async def post():
        network = httpx2.MockTransport(lambda request: sent.append(request) or httpx2.Response(204))
        async with httpx2.AsyncClient(transport=PublicTransport(resolve, network)) as client:
            await client.post("https://hooks.example.test/")

    asyncio.run(post())
    for _ in range(2):
        with pytest.raises(NotPublic):
            asyncio.run(post())
    assert [(each.url.host, each.headers["host"], each.extensions["sni_hostname"]) for each in sent] == [
        (PUBLIC, "hooks.example.test", "hooks.example.test")
    ]


def test_a_urls_secrets_are_not_shown_logged_or_audited(project, receiver):
    receiver.failures_left, address = 2, f"me:hush-word@127.0.0.1:{receiver.server_port}/hush-path?token=hush-token"
    answers = [
        try_rule(project, "instance", "hook", url=f"http://{address}"),
        try_rule(project, "instance", "other", url=f"json://{address}", format="apprise"),
        try_rule(project, "instance", "bad", url="discord://hush-id", format="apprise"),
    ]
    assert [answer.status_code for answer in answers] == [200, 200, 400]
    receiver.start()
    project.submit()
    wait_until_delivered(project)
    assert (len(receiver.attempts), len(receiver.accepted)) == (4, 2)
    assert all(headers["Authorization"].startswith("Basic ") for headers, _ in receiver.accepted)

    project.http.post("/login", data={"key": project.keys["instance"]})
    answers += map(project.http.get, ["/api/alert-rules", "/api/audit", "/alerts"])
    assert all("hook" in answer.text and answer.is_success for answer in answers[3:])
    listed = project.server.command("alert", "list", "--project", project.name).stdout
    assert "hush" not in "".join([*(answer.text for answer in answers), listed, project.server.log])
