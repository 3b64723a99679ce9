"""`reputation sync` against a real node, as the query tools then see it."""

import logging
import subprocess
import threading

import pytest

from domain.common.errors import BackchannelError
from domain.reputation.ingest.sync import TEST_NETS, Registry
from tests.reputation.ingest.chain import (
    ANN,
    BOB,
    REQUEST,
    VALIDATION,
    block_range,
    faulty_proxy,
    http_server,
    rate,
    rpc_error,
    values,
)
from tests.support.servers import COMMAND, environment, eventually

ALPHA = 'data:application/json,{"name":"Alpha"}'


def test_the_command_reads_every_kind_of_event_and_resumes(server, chain, ask, sync):
    _, registered_at = chain.emit("register", 0, ANN, "ipfs://old")
    chain.emit("relocate", 0, ALPHA)
    chain.emit("transfer", 0, BOB)
    rate(chain, 1, 10)
    chain.emit("revoke", 0, ANN, 1)
    rate(chain, 2, -(10**38), b"\xff\x00")
    block, rated_at = rate(chain, 3, 9977, decimals=2)
    chain.emit("garble")
    rate(chain, 4, 1, decimals=19)
    chain.emit("request", 0, BOB, REQUEST)
    chain.emit("respond", 0, BOB, REQUEST, 20)
    last, _ = chain.emit("respond", 0, BOB, REQUEST, 90)

    finished = server.command("reputation", "sync", "--rpc", chain.url, "--validation", VALIDATION.upper())

    assert f"block {last}: 11 records stored, 0 taken back, 2 malformed logs skipped." in finished.stdout
    profile = ask("getAgentProfile", 0)
    assert (profile["owner"].lower(), profile["registeredAt"], profile["metadata"]) == (
        BOB,
        registered_at,
        {"name": "Alpha"},
    )
    newest, odd = ask("getMyFeedbacks", 0)["feedbacks"]
    expected = {"score": 99.77, "feedbackIndex": 3, "tag1": "trade", "tag2": "second", "fileUri": "ipfs://file"}
    assert newest.items() >= (expected | {"blockNumber": block, "timestamp": rated_at}).items()
    assert (odd["value"], odd["tag1"]) == (str(-(10**38)), "\ufffd\ufffd")
    [validation] = ask("getValidationHistory", 0)["validations"]
    assert (validation["contract"].lower(), validation["score"], validation["response"]) == (VALIDATION, 90, 1)

    again = sync(chain.url, from_block=0)
    assert (again.first_block, again.stored, again.malformed) == (last + 1, 0, 0)


@pytest.mark.parametrize("new_blocks", [0, 7, 12], ids=["shorter", "as long", "longer"])
def test_a_reorganisation_rolls_back_every_orphaned_record(chain, ask, sync, new_blocks):
    chain.emit("register", 0, ANN, ALPHA)
    rate(chain, 1, 10)
    chain.emit("request", 0, BOB, REQUEST)
    chain.emit("respond", 0, BOB, REQUEST, 90)
    sync(chain.url)
    fork = chain.rpc("evm_snapshot")
    rate(chain, 2, 20)
    rate(chain, 3, 30)
    chain.emit("revoke", 0, ANN, 1)
    chain.emit("transfer", 0, BOB)
    chain.emit("relocate", 0, "ipfs://orphaned")
    chain.emit("respond", 0, BOB, REQUEST, 0)
    rate(chain, 1, 50, agent=9)
    chain.mine(1)
    sync(chain.url)
    assert (values(ask), values(ask, 9)) == (["20", "30"], ["50"])

    chain.rpc("evm_revert", fork)
    rate(chain, 2, 21)
    chain.mine(new_blocks)
    progress = sync(chain.url)

    assert (progress.undone, progress.stored) == (7, 1)
    assert (values(ask), values(ask, 9)) == (["10", "21"], "INVALID_AGENT_ID")
    profile = ask("getAgentProfile", 0)
    assert (profile["owner"].lower(), profile["metadata"]) == (ANN, {"name": "Alpha"})
    assert ask("getValidationHistory", 0)["validations"][0]["score"] == 90


def test_a_reorganisation_while_a_range_is_being_read_stores_none_of_it(chain, ask, sync):
    forks = [chain.rpc("evm_snapshot")]
    rate(chain, 1, 10)

    def reorganise_after_answering(call, forward):
        answer = forward()
        if call["method"] == "eth_getLogs" and forks:
            chain.rpc("evm_revert", forks.pop())
            rate(chain, 2, 20)
        return 200, answer

    with faulty_proxy(chain, reorganise_after_answering) as url:
        sync(url)
    assert values(ask) == ["20"]


@pytest.mark.slow
def test_a_sync_that_is_killed_midway_resumes_and_then_follows(server, chain, ask):
    for index in range(1, 9):
        rate(chain, index, index)
    stalled, killed = threading.Event(), threading.Event()

    def narrow_then_stall(call, forward):
        if call["method"] == "eth_getLogs":
            first, last = block_range(call)
            if last - first > 1:
                return 200, rpc_error(call, "block range is too wide")
            if first >= 4 and not killed.is_set():
                stalled.set()
                killed.wait(120)
        return 200, forward()

    with faulty_proxy(chain, narrow_then_stall) as url:
        command, settings = [*COMMAND, "reputation", "sync", "--follow"], environment(**server.settings, rpc_url=url)
        with subprocess.Popen(command, env=settings) as first_run:
            stalled.wait(120)
            first_run.kill()
        killed.set()
        assert values(ask) == ["1", "2", "3"]
        with subprocess.Popen(command, env=settings) as second_run:
            try:
                eventually(lambda: values(ask) == list("12345678"), timeout=120)
                rate(chain, 9, 9)
                eventually(lambda: values(ask) == list("123456789"))
            finally:
                second_run.kill()


def test_rate_limits_outages_and_plain_logs_lose_nothing(chain, ask, sync):
    times = [rate(chain, index, index)[1] for index in range(1, 5)]
    log_faults = [
        lambda call: (429, {}, {"Retry-After": "0"}),
        lambda call: (200, rpc_error(call, "project ID request rate exceeded")),
        lambda call: (502, "Bad Gateway"),
        lambda call: (400, rpc_error(call, "Log response size exceeded")),
    ]
    block_faults = [{"result": None}, {"error": {"code": -32603, "message": "internal error"}}]
    ranges = []

    def inject_faults(call, forward):
        if call["method"] == "eth_getBlockByNumber" and block_faults:
            return 200, {"jsonrpc": "2.0", "id": call["id"], **block_faults.pop()}
        if call["method"] != "eth_getLogs":
            return 200, forward()
        ranges.append(call["params"][0]["toBlock"])
        if log_faults:
            return log_faults.pop(0)(call)
        answer = forward()
        for log in answer["result"]:
            del log["blockTimestamp"]
        answer["result"] += [None] if ranges[-1] == "0x4" else []
        return 200, answer

    with faulty_proxy(chain, inject_faults) as url:
        assert sync(url).malformed == 1
    assert ranges[:5] == ["0x4"] * 4 + ["0x1"]
    assert sorted(rating["timestamp"] for rating in ask("getMyFeedbacks", 0)["feedbacks"]) == times


def test_a_truncated_response_is_retried_with_a_smaller_range(chain, ask, sync):
    rate(chain, 1, 10)
    rate(chain, 2, 20)

    def cut_at_a_thousand(call, forward):
        answer = forward()
        if call["method"] == "eth_getLogs" and len(answer["result"]) > 1:
            answer["result"] = answer["result"][:1] * 1000
        return 200, answer

    with faulty_proxy(chain, cut_at_a_thousand) as url:
        sync(url)
    assert values(ask) == ["10", "20"]


def test_a_lagging_node_causes_no_rollback(chain, ask, sync):
    rate(chain, 1, 10)
    chain.mine(1010)
    sync(chain.url)

    def behind(call, forward):
        return 200, forward() | ({"result": "0x0"} if call["method"] == "eth_blockNumber" else {})

    with faulty_proxy(chain, behind) as url, pytest.raises(BackchannelError, match="far behind block 1,011"):
        sync(url)
    assert values(ask) == ["10"]


def test_an_earlier_start_or_a_new_contract_fills_in_the_past(chain, ask, sync):
    rate(chain, 1, 10)
    chain.emit("request", 0, BOB, REQUEST)
    block, _ = rate(chain, 2, 20)
    rate(chain, 3, 30)
    sync(chain.url, from_block=block, validation=(), confirmations=1)
    assert values(ask) == ["20"]
    assert sync(chain.url).stored == 2
    assert ask("getValidationHistory", 0)["total"] == 1
    assert sync(chain.url, from_block=0).stored == 1
    assert values(ask) == ["10", "20", "30"]


def test_events_from_the_wrong_registry_are_ignored(chain, sync):
    rate(chain, 1, 10, at=VALIDATION)
    assert sync(chain.url).stored == 0


def test_a_test_net_is_detected_by_its_registry_addresses(bare_chain, ask, sync, notices):
    bare_chain.deploy(*TEST_NETS.values())
    rate(bare_chain, 1, 10, at=TEST_NETS[Registry.REPUTATION])
    sync(bare_chain.url)
    assert values(ask) == ["10"]
    assert notices == [f"Chain {bare_chain.id} has no contract at {VALIDATION}. --validation sets that address."]


def test_metadata_is_fetched_only_when_asked_for(chain, ask, sync, notices):
    asked = []

    def gateway(path, _):
        asked.append(path)
        return 200, {"name": "Beta"}

    with http_server(gateway) as url:
        for agent, uri in enumerate(["ipfs://QmBeta/agent.json", f"{url}/private", "ipfs://Qm/../../private"]):
            chain.emit("register", agent, ANN, uri)
        sync(chain.url)
        assert (asked, ask("getAgentProfile", 0)["metadata"]) == ([], None)
        assert sync(chain.url, fetch_metadata=True, ipfs_gateway=url).profiles == 1
        # Reading the registration again keeps what was fetched for it.
        assert sync(chain.url, fetch_metadata=True, ipfs_gateway=url).stored == 0
    assert (asked, ask("getAgentProfile", 0)["metadata"]) == (["/ipfs/QmBeta/agent.json"], {"name": "Beta"})
    assert "not a public address (1)" in notices[-1]


@pytest.mark.parametrize("status", [200, 401, 503])
def test_the_key_in_an_rpc_url_is_never_shown(sync, notices, caplog, status):
    caplog.set_level(logging.DEBUG)
    with (
        http_server(lambda path, call: (status, rpc_error(call, f"no such key: {path} hunter2"))) as url,
        pytest.raises(BackchannelError, match="no such key") as failure,
    ):
        sync(url.replace("//", "//user:hunter2@") + "/v2/s3cr3tpath?apikey=s3cr3tquery")
    shown = f"{failure.value} {notices} {caplog.text}"
    assert "s3cr3t" not in shown
    assert "hunter2" not in shown
