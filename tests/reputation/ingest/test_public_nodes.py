"""`reputation sync` against the lags, range limits and pruned state of public nodes."""

import re
import time
from datetime import UTC, datetime

import pytest

from tests.reputation.ingest.chain import (
    BOB,
    IDENTITY,
    REPUTATION,
    REQUEST,
    block_range,
    faulty_proxy,
    rate,
    rpc_error,
    values,
)

pytestmark = pytest.mark.slow

OFFICIAL_VALIDATION = "0x8004cc8439f36fd5f9f049d9ff86523df6daab58"


def lagging_logs(chain, blocks):
    """The node announces its newest blocks, but answers as if they had no logs."""

    def intercept(call, forward):
        answer = forward()
        if call["method"] == "eth_getLogs":
            indexed = int(chain.rpc("eth_blockNumber"), 16) - blocks
            answer["result"] = [log for log in answer["result"] if int(log["blockNumber"], 16) <= indexed]
        return 200, answer

    return faulty_proxy(chain, intercept)


def recording(chain, ranges, refuse=lambda call: None):
    def intercept(call, forward):
        ranges.append(block_range(call) if call["method"] == "eth_getLogs" else None)
        return refuse(call) or (200, forward())

    return faulty_proxy(chain, intercept)


def test_logs_that_a_node_serves_late_are_read_by_the_next_pass(chain, ask, sync):
    chain.mine(100)
    for index in range(1, 8):
        rate(chain, index, index)
    with lagging_logs(chain, 5) as url:
        assert sync(url).stored == 2
        chain.mine(100)
        assert sync(url).stored == 5
    assert values(ask) == list("1234567")

    ranges = []
    with recording(chain, ranges) as url:
        assert sync(url).stored == 0
    assert list(filter(None, ranges)) == [(207 - 63, 207)]


def test_a_rescan_finds_logs_that_were_missed_long_ago(server, chain, ask, sync):
    for index in (1, 2):
        block, _ = rate(chain, index, index)
    chain.mine(100)
    with lagging_logs(chain, 102) as url:
        sync(url)
    assert sync(chain.url).stored == 0
    assert sync(chain.url, rescan=True, from_block=block).stored == 1
    assert (
        "1 records stored, 0 taken back" in server.command("reputation", "sync", "--rpc", chain.url, "--rescan").stdout
    )
    assert values(ask) == ["1", "2"]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (400, "Up to a 2K block range has no size limit. This block range should work: [{:#x}, {:#x}]"),
        (200, "eth_getLogs is limited to a 10 blocks range"),
        (429, "exceed maximum block range: 10"),
    ],
)
def test_the_range_that_a_refusal_suggests_is_used(chain, sync, status, message):
    def refuse(call):
        if call["method"] == "eth_getLogs":
            first, last = block_range(call)
            return last - first >= 10 and (status, rpc_error(call, message.format(first, first + 9)))
        return None

    chain.mine(298)
    rate(chain, 1, 10)
    ranges = []
    with recording(chain, ranges, refuse) as url:
        assert sync(url, from_block=0).stored == 1
    assert list(filter(None, ranges))[1:3] == [(0, 9), (10, 19)]
    assert len(ranges) < 105


def test_a_repeated_429_narrows_the_range(chain, sync):
    for index in range(1, 5):
        rate(chain, index, index)
    ranges = []

    def refuse(call):
        return ranges[-1] == (0, 4) and ranges.count((0, 4)) < 5 and (429, "Too Many Requests")

    with recording(chain, ranges, refuse) as url:
        assert sync(url).stored == 4
    assert list(filter(None, ranges))[:4] == [(0, 4)] * 3 + [(0, 1)]


def test_the_command_says_how_long_is_left(server, chain):
    def slow_and_narrow(call):
        if call["method"] == "eth_getLogs":
            first, last = block_range(call)
            return (200, rpc_error(call, "over the 10 block limit")) if last - first >= 10 else time.sleep(0.3)
        return None

    chain.mine(50)
    with recording(chain, [], slow_and_narrow) as url:
        assert re.search(
            r"of 50, 0 records, 0:\d\d:\d\d left", server.command("reputation", "sync", "--rpc", url).stderr
        )


def test_a_first_sync_starts_where_the_registries_were_deployed(bare_chain, sync, notices):
    bare_chain.mine(40)
    bare_chain.deploy(IDENTITY, REPUTATION)
    rate(bare_chain, 1, 10)
    bare_chain.mine(20)
    progress = sync(bare_chain.url, validation=())
    assert (progress.first_block, progress.stored) in [(40, 1), (41, 1)]
    assert f"Starting at block {progress.first_block}" in notices[0]


def test_a_node_without_old_state_starts_at_the_date_of_the_standard(chain, sync):
    chain.mine(40)
    rate(chain, 1, 10)

    def pruned_and_old(call, forward):
        if call["method"] == "eth_getCode" and call["params"][1] != "latest":
            return 200, rpc_error(call, "missing trie node")
        answer = forward()
        if call["method"] == "eth_getBlockByNumber" and int(call["params"][0], 16) < 30:
            answer["result"]["timestamp"] = hex(int(datetime(2024, 1, 1, tzinfo=UTC).timestamp()))
        return 200, answer

    with faulty_proxy(chain, pruned_and_old) as url:
        progress = sync(url)
    assert (progress.first_block, progress.stored) == (30, 1)


def test_the_official_validation_registry_is_read_where_it_exists(chain, ask, sync, notices):
    sync(chain.url, validation=())
    assert notices == []
    chain.deploy(OFFICIAL_VALIDATION)
    chain.emit("request", 0, BOB, REQUEST, at=OFFICIAL_VALIDATION)
    assert sync(chain.url, validation=()).stored == 1
    assert ask("getValidationHistory", 0)["validations"][0]["contract"].lower() == OFFICIAL_VALIDATION
