"""`reputation import`, checked through the query tools."""

import io
import json
from itertools import permutations
from unittest.mock import ANY

import pytest

from domain.common.errors import InvalidInput
from domain.transfer.rows import ReadOptions
from resolvers.reputation.file_import import import_ratings

ANN, BOB, CONTRACT = "0x" + "aB" * 20, "0x" + "b" * 40, "0x" + "C" * 40
FIRST, SECOND = "0x" + "1" * 64, "0x" + "2" * 64
KEY = "agentId,clientAddress,feedbackIndex"
FILES = [
    f"{KEY},value,valueDecimals,tag1,timestamp\n0,{ANN},1,9977,2,uptime,1771049617\n0,{ANN},2,10,,,1771049618\n",
    f"{KEY},blockNumber,txHash\n0,{ANN.lower()},2,47240908,{FIRST}\n",
    "contract,validatorAddress,agentId,requestHash,requestURI,blockNumber,timestamp\n"
    f"{CONTRACT},{BOB},0,{FIRST},ipfs://one,10,1771049610\n{CONTRACT},{BOB},0,{SECOND},,11,1771049611\n",
    "contract,validatorAddress,agentId,requestHash,response,tag,blockNumber,timestamp,logIndex\n"
    f"{CONTRACT},{BOB},0,{FIRST},95,audit,12,1771049612,10\n{CONTRACT},{BOB},0,{FIRST},0,audit,12,1771049612,9\n",
]


async def imported(ctx, chain_id, content):
    steps = [s async for s in import_ratings(ctx.services, chain_id, io.BytesIO(content.encode()), ReadOptions())]
    refusals = [f"{refusal.place}: {refusal.reason}" for step in steps for refusal in step.refusals]
    return sum(step.stored for step in steps), refusals


@pytest.fixture
def load(project, chain_id):
    return lambda content, chain=chain_id: project.run(lambda ctx: imported(ctx, chain, content))


def test_files_import_in_any_order_and_twice(project, chain_id, ask):
    orders = dict(enumerate(permutations(FILES), chain_id))

    async def load_all(ctx):
        for chain, files in orders.items():
            assert [(await imported(ctx, chain, file))[0] for file in files * 2][len(files) :] == [0] * len(files)

    project.run(load_all)
    for chain in orders:
        [rating] = ask("getMyFeedbacks", 0, chainId=chain)["feedbacks"]
        assert (rating["value"], rating["score"], rating["timestamp"]) == ("99.77", 99.77, 1771049617)
        validations = ask("getValidationHistory", 0, chainId=chain)["validations"]
        assert {(v["requestHash"], v["requestUri"], v["response"], v["score"]) for v in validations} == {
            (FIRST, "ipfs://one", 1, 95),
            (SECOND, None, None, None),
        }


def test_the_command_reads_a_spreadsheets_file_and_names_what_it_refuses(server, chain_id, ask, tmp_path):
    path = tmp_path / "ratings (March).CSV"
    head = "Ratings\r\n\r\nAgent ID;Client Address;Feedback Index;Score;Timestamp\r\n"
    path.write_bytes(f"{head}7;{ANN};1;87,125;23.02.2026 10:00\r\n7;{ANN};2;n/a;23.02.2026\r\n".encode("utf-16"))
    finished = server.command("reputation", "import", path, "--chain-id", chain_id, check=False)
    assert (finished.returncode, finished.stdout) == (1, "Ratings: 1 imported, 0 already there, 1 refused.\n")
    assert "line 5: score is 'n/a', which is not a number" in finished.stderr
    [rating] = ask("getMyFeedbacks", 7)["feedbacks"]
    assert (rating["value"], rating["timestamp"]) == ("87.125", 1771840800)


def test_a_file_of_several_batches_loses_no_row(load, ask):
    rows = "".join(f"1,{ANN},{index},80,1771049617\n" for index in range(1, 5101))
    assert load(f"{KEY},score,timestamp\n{rows}oops\n") == (5100, [ANY])
    assert ask("getMyFeedbacks", 1)["total"] == 5100


def test_the_largest_ids_and_values_stay_exact(load, ask):
    agent, value = 2**256 - 1, 10**38 - 1
    row = {"agentId": agent, "clientAddress": ANN, "feedbackIndex": 1, "value": -value, "valueDecimals": 18}
    assert load(json.dumps(row | {"timestamp": "2026-02-23T10:00:00Z"})) == (1, [])
    [rating] = ask("getMyFeedbacks", str(agent))["feedbacks"]
    assert (rating["value"], rating["score"]) == (f"-{'9' * 20}.{'9' * 18}", None)


def test_agents_bring_their_owner_and_metadata(load, ask):
    uri = 'data:application/json,{"name":"Alpha"}'
    assert load(json.dumps({"agentId": 3, "owner": ANN, "tokenURI": uri, "timestamp": 1771049617000})) == (1, [])
    profile = ask("getAgentProfile", 3)
    assert (profile["owner"].lower(), profile["registeredAt"]) == (ANN.lower(), 1771049617)
    assert (profile["tokenUri"], profile["metadata"]) == (uri, {"name": "Alpha"})


@pytest.mark.parametrize("columns", ["rating,timestamp", "tag1,timestamp", "Score (0-100)", "Bewertung,timestamp"])
def test_ratings_without_a_value_column_revoke_nothing(load, columns):
    with pytest.raises(InvalidInput, match="none is named value or score"):
        load(f"{KEY},{columns}\n")


def test_a_rating_that_lost_its_value_revokes_nothing(load, ask):
    row = {"agentId": 1, "clientAddress": ANN, "feedbackIndex": 1, "timestamp": 1771049617}
    stored, refusals = load("\n".join(map(json.dumps, [row, row | {"score": None}, row | {"score": 80}])))
    assert (stored, [refusal[:6] for refusal in refusals]) == (1, ["line 1", "line 2"])
    assert ask("getMyFeedbacks", 1)["total"] == 1


def test_an_indexers_revoked_column_is_honoured(load, ask):
    load(f"{KEY},score,timestamp,isRevoked\n1,{ANN},1,80,2026-02-23,TRUE\n1,{ANN},2,70,2026-02-23,false\n")
    assert [rating["score"] for rating in ask("getMyFeedbacks", 1)["feedbacks"]] == [70]


def test_invalid_rows_are_refused_with_their_cause(load):
    good = {"agentId": 1, "clientAddress": ANN, "feedbackIndex": 1, "value": 80, "timestamp": 1771049617}
    faults = [
        ({"agentId": 2**256}, "agentId is '1157"),
        ({"agentId": -1}, "agentId is '-1'"),
        ({"clientAddress": ANN[:-1]}, "not an address"),
        ({"feedbackIndex": True}, "feedbackIndex is 'True'"),
        ({"value": 10**38 + 1}, "limit of 1e38"),
        ({"value": "1,234"}, "could be 1.234 or 1234"),
        ({"value": "1e-19"}, "over 18 decimals"),
        ({"value": 99.77, "valueDecimals": 2}, "has a fraction although"),
        ({"valueDecimals": 19}, "not between 0 and 18"),
        ({"timestamp": None}, "timestamp is required"),
        ({"tag1": ["a"]}, "not text"),
        ({"chainId": 1}, "is not the --chain-id"),
    ]
    stored, refusals = load("\n".join(json.dumps(good | fault) for fault, _ in faults))
    assert stored == 0
    for line, ((_, cause), refusal) in enumerate(zip(faults, refusals, strict=True), 1):
        assert refusal.startswith(f"line {line}: ")
        assert cause in refusal


def test_chain_0_takes_any_name_for_a_client(load, chain_id, ask):
    assert load(f"{KEY},score,timestamp\n{chain_id},Ann@Example.org,1,80,2026-02-23\n", 0) == (1, [])
    assert ask("getMyFeedbacks", chain_id, chainId=0)["feedbacks"][0]["clientAddress"] == "ann@example.org"


@pytest.fixture
def command(server, chain_id):
    return lambda *arguments, **options: server.command("reputation", *arguments, "--chain-id", chain_id, **options)


def scores(ask):
    return sorted(rating["score"] for rating in ask("getMyFeedbacks", 1)["feedbacks"])


def test_a_file_with_an_unknown_column_revokes_only_on_request(load, command, ask):
    load(f"{KEY},score,timestamp\n1,{ANN},1,80,2026-02-23\n")
    content = f"{KEY},Note,timestamp\n1,{ANN},1,80,2026-02-23\n"
    refused = command("import", "-", stdin=content, check=False)
    assert refused.returncode == 1
    assert "If 'note' or another holds the score" in refused.stderr
    assert scores(ask) == [80]
    command("import", "-", "--revocations", stdin=content)
    assert scores(ask) == []


def test_a_corrected_file_lifts_a_revocation(load, ask):
    for revoked, changed, expected in [("true", 2, []), ("false", 1, [80]), ("false", 0, [80])]:
        assert load(f"{KEY},score,timestamp,revoked\n1,{ANN},1,80,2026-02-23,{revoked}\n") == (changed, [])
        assert scores(ask) == expected


def test_removing_a_file_keeps_what_another_file_holds_too(command, ask, tmp_path):
    wrong, corrected, revoked = (tmp_path / name for name in ("wrong.csv", "corrected.csv", "revoked.csv"))
    for path, address in ((wrong, CONTRACT), (corrected, BOB)):
        path.write_text(f"{KEY},score,timestamp\n1,{ANN},1,80,2026-02-23\n1,{address},1,20,2026-02-23\n")
    revoked.write_text(f"{KEY}\n1,{ANN},1\n")
    for path in (wrong, corrected, revoked):
        command("import", path)
    assert scores(ask) == [20, 20]
    assert command("files").stdout == f"2\t{corrected}\n1\t{revoked}\n2\t{wrong}\n"

    wrong.unlink()
    assert command("remove", wrong).stdout == command("remove", revoked).stdout == "Records removed: 1.\n"
    assert scores(ask) == [20, 80]
    assert "has no records from" in command("remove", wrong, check=False).stderr
    command("remove", corrected)
    assert ask("getMyFeedbacks", 1) == "INVALID_AGENT_ID"


def test_a_file_corrected_in_place_tells_of_the_records_that_it_no_longer_has(command, tmp_path):
    path, notices = tmp_path / "ratings.csv", []
    for address in (ANN, BOB):
        path.write_text(f"{KEY},score,timestamp\n1,{address},1,80,2026-02-23\n")
        notices.append("that still count: 1" in command("import", path).stderr)
    assert notices == [False, True]
