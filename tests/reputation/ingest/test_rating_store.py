"""After any sequence of writes and rollbacks, the derived tables equal a plain recomputation from the records."""

import asyncio
from collections import defaultdict
from itertools import count

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from db.core.database import Database
from db.migrations import migrate
from db.reputation.ingest import store
from db.reputation.ingest.writer import locked, undo, write
from domain.reputation.ingest.models import (
    MAX_AGENT_ID,
    AgentEvent,
    Rating,
    Revocation,
    ValidationRequest,
    ValidationResponse,
)

chain_ids = count(1)


@pytest.fixture(scope="module")
def url(new_database):
    migrate(url := new_database())
    return url


def run(url, work):
    async def opened():
        async with Database(url).opened() as db:
            return await work(db)

    return asyncio.run(opened())


def select(url, chain_id, columns, table, condition="true"):
    with psycopg.connect(url) as connection:
        return set(connection.execute(f"SELECT {columns} FROM {table} WHERE chain_id = {chain_id} AND {condition}"))


def rating(client, value, **fields):
    return Rating(**{"agent_id": 1, "feedback_index": 1, "timestamp": 1} | fields, client=str(client), value=value)


AGENT = st.sampled_from([0, 1, MAX_AGENT_ID])
BLOCK = st.integers(1, 6)
RATING_KEY = {"agent_id": AGENT, "client": st.sampled_from("abc"), "feedback_index": st.integers(1, 2)}
VALIDATION_KEY = {
    "agent_id": st.just(7),
    "contract": st.sampled_from("xy"),
    "request_hash": st.just("h"),
    "validator": st.just("v"),
}
RECORD = st.one_of(
    st.builds(
        Rating,
        **RATING_KEY,
        block_number=BLOCK,
        value=st.sampled_from([0, 1, 10, 80, -3, 10**38]),
        value_decimals=st.integers(0, 1),
        tag1=st.sampled_from(["", "t", "u"]),
    ),
    st.builds(Revocation, **RATING_KEY, block_number=BLOCK),
    st.builds(AgentEvent, agent_id=AGENT, block_number=BLOCK, owner=st.sampled_from("op")),
    st.builds(ValidationRequest, **VALIDATION_KEY, block_number=BLOCK),
    st.builds(ValidationResponse, **VALIDATION_KEY, block_number=BLOCK, score=st.integers(0, 100)),
)
# Records from a node or from a file, or the block from which to roll back.
STEP = st.tuples(st.lists(RECORD, min_size=1, max_size=10), st.booleans()) | BLOCK


def identity(record):
    if isinstance(record, Rating | Revocation):
        return type(record), record.agent_id, record.client, record.feedback_index
    return type(record), record.agent_id, getattr(record, "contract", None), record.block_number


def surviving(steps):
    facts = {}
    for step in steps:
        if isinstance(step, int):
            facts = {key: (r, synced) for key, (r, synced) in facts.items() if not synced or r.block_number < step}
            continue
        records, synced = step
        for record in records:
            if synced or not facts.get(identity(record), (None, False))[1]:
                facts[identity(record)] = (record, synced)
    return sorted((record for record, _ in facts.values()), key=lambda record: record.block_number)


@settings(max_examples=40)
@given(steps=st.lists(STEP, min_size=3, max_size=8))
def test_derived_tables_equal_a_recomputation(url, steps):
    chain_id = next(chain_ids)

    async def apply(db):
        for step in steps:
            async with locked(db, chain_id) as chain:
                await (undo(chain, step) if isinstance(step, int) else write(chain, step[0], synced=step[1]))

    run(url, apply)

    facts = surviving(steps)
    revoked = {identity(fact)[1:] for fact in facts if isinstance(fact, Revocation)}
    owners, responses, stored = dict.fromkeys(fact.agent_id for fact in facts), {}, set()
    users, graders = defaultdict(set), defaultdict(set)
    for fact in facts:
        if isinstance(fact, Rating):
            stored.add((*identity(fact)[1:], fact.value, identity(fact)[1:] in revoked))
            users[fact.tag1].add(fact.client)
            if fact.value / 10**fact.value_decimals not in (0, 1):
                graders[fact.tag1].add(fact.client)
        elif isinstance(fact, AgentEvent):
            owners[fact.agent_id] = fact.owner
        elif isinstance(fact, ValidationRequest):
            responses.setdefault(fact.contract, None)
        elif isinstance(fact, ValidationResponse):
            responses[fact.contract] = fact.score
    assert select(url, chain_id, "agent_id, client, feedback_index, value, revoked", "ratings") == stored
    assert select(url, chain_id, "agent_id, owner", "agents") == set(owners.items())
    assert select(url, chain_id, "contract, score", "validations") == set(responses.items())
    assert select(url, chain_id, "tag, clients, grading_clients", "rating_tags", "clients > 0") == {
        (tag, len(clients), len(graders[tag])) for tag, clients in users.items() if tag
    }


def test_a_flag_needs_five_clients_and_95_percent(url):
    chain_id = next(chain_ids)

    def is_flag_after(*records):
        run(url, lambda db: store(db, chain_id, records))
        return select(url, chain_id, "tag", "rating_tags", "is_flag") == {("up",)}

    assert not is_flag_after(*(rating(client, 1, tag1="up") for client in range(4)))
    assert is_flag_after(rating(4, 100, value_decimals=2, tag1="up"))
    assert not is_flag_after(rating(0, 80, feedback_index=2, tag1="up"))
    assert not is_flag_after(*(rating(client, 0, tag1="up") for client in range(5, 19)))
    assert is_flag_after(rating(19, 1, tag1="up"))


def test_the_version_changes_with_the_agents_data_and_only_then(url):
    chain_id = next(chain_ids)

    def version_after(record):
        run(url, lambda db: store(db, chain_id, [record]))
        return select(url, chain_id, "data_version", "agents", "agent_id = 1").pop()

    changes = [
        rating("a", 50),
        rating("a", 60),
        Revocation(agent_id=1, client="a", feedback_index=1),
        AgentEvent(agent_id=1, owner="o"),
        ValidationRequest(agent_id=1, contract="c", request_hash="h", validator="v"),
    ]
    versions = [version_after(record) for record in changes]
    assert len(set(versions)) == len(changes)
    assert {version_after(record) for record in [*changes[1:], rating("a", 9, agent_id=2)]} == {versions[-1]}


def test_the_score_range_is_exact_and_long_tags_fit_the_index(url):
    chain_id = next(chain_ids)
    tag = "".join(chr(0x20000 + n * 7919 % 40000) for n in range(3000))
    records = [
        rating("a", 100 * 10**18, value_decimals=18),
        rating("b", 100 * 10**18 + 1, value_decimals=18),
        rating(tag[400:600], 9977, value_decimals=2, tag1=tag, tag2=tag[200:]),
    ]
    run(url, lambda db: store(db, chain_id, records))
    assert select(url, chain_id, "score", "ratings") == {(100.0,), (None,), (99.77,)}


def test_writers_that_run_together_count_each_client_once(url):
    chain_id = next(chain_ids)
    records = [rating(client, 70, tag1="t") for client in range(300)]

    async def race(db):
        return await asyncio.gather(*(store(db, chain_id, batch) for batch in [records, records[::-1]] * 2))

    assert sum(run(url, race)) == 300
    assert select(url, chain_id, "clients", "rating_tags") == {(300,)}
