"""ERC-8004 agents, ratings and validations, and how far sync has read."""

from alembic import op

revision = "0002"
down_revision = "0001"

_TABLES = """
CREATE TABLE agents (
    chain_id bigint NOT NULL,
    agent_id numeric(78, 0) NOT NULL,
    owner text,
    token_uri text,
    registered_at bigint,
    profile jsonb,
    data_version uuid DEFAULT gen_random_uuid() NOT NULL,
    PRIMARY KEY (chain_id, agent_id)
);
CREATE INDEX ix_agents_agent_id ON agents (agent_id);

CREATE TABLE agent_events (
    chain_id bigint NOT NULL,
    agent_id numeric(78, 0) NOT NULL,
    block_number bigint NOT NULL,
    timestamp bigint NOT NULL,
    log_index bigint NOT NULL,
    is_registration boolean NOT NULL,
    owner text,
    token_uri text,
    profile jsonb,
    synced boolean NOT NULL,
    PRIMARY KEY (chain_id, agent_id, block_number, timestamp, log_index)
);
CREATE INDEX ix_agent_events_synced_block ON agent_events (chain_id, block_number) WHERE synced;

CREATE TABLE ratings (
    chain_id bigint NOT NULL,
    agent_id numeric(78, 0) NOT NULL,
    client text COLLATE "C" NOT NULL,
    feedback_index bigint NOT NULL,
    timestamp bigint NOT NULL,
    block_number bigint NOT NULL,
    log_index bigint NOT NULL,
    score double precision,
    value numeric(39, 0) NOT NULL,
    value_decimals smallint NOT NULL,
    is_graded boolean NOT NULL,
    revoked boolean NOT NULL,
    synced boolean NOT NULL,
    tag1 text COLLATE "C" NOT NULL,
    tag2 text COLLATE "C" NOT NULL,
    endpoint text,
    file_uri text,
    file_hash text,
    PRIMARY KEY (chain_id, agent_id, client, feedback_index)
);
CREATE INDEX ix_ratings_agent_time ON ratings (chain_id, agent_id, timestamp)
    INCLUDE (client, score, tag1, tag2, revoked);
CREATE INDEX ix_ratings_synced_block ON ratings (chain_id, block_number) WHERE synced;

CREATE TABLE revocations (
    chain_id bigint NOT NULL,
    agent_id numeric(78, 0) NOT NULL,
    client text COLLATE "C" NOT NULL,
    feedback_index bigint NOT NULL,
    block_number bigint NOT NULL,
    synced boolean NOT NULL,
    PRIMARY KEY (chain_id, agent_id, client, feedback_index)
);
CREATE INDEX ix_revocations_synced_block ON revocations (chain_id, block_number) WHERE synced;

CREATE TABLE tag_clients (
    chain_id bigint NOT NULL,
    tag text COLLATE "C" NOT NULL,
    client text COLLATE "C" NOT NULL,
    ratings bigint NOT NULL,
    graded_ratings bigint NOT NULL,
    PRIMARY KEY (chain_id, tag, client)
);

CREATE TABLE rating_tags (
    chain_id bigint NOT NULL,
    tag text COLLATE "C" NOT NULL,
    clients bigint NOT NULL,
    grading_clients bigint NOT NULL,
    is_flag boolean GENERATED ALWAYS AS (
        clients >= 5 AND (clients - grading_clients) * 100 >= clients * 95
    ) STORED NOT NULL,
    PRIMARY KEY (chain_id, tag)
);
CREATE INDEX ix_rating_tags_flags ON rating_tags (chain_id, tag) WHERE is_flag;

CREATE TABLE validation_events (
    chain_id bigint NOT NULL,
    contract text COLLATE "C" NOT NULL,
    request_hash text COLLATE "C" NOT NULL,
    is_response boolean NOT NULL,
    block_number bigint NOT NULL,
    timestamp bigint NOT NULL,
    log_index bigint NOT NULL,
    agent_id numeric(78, 0) NOT NULL,
    validator text NOT NULL,
    uri text,
    score smallint,
    response_hash text,
    tag text,
    synced boolean NOT NULL,
    PRIMARY KEY (chain_id, contract, request_hash, is_response, block_number, timestamp, log_index)
);
CREATE INDEX ix_validation_events_synced_block ON validation_events (chain_id, block_number) WHERE synced;

CREATE TABLE validations (
    chain_id bigint NOT NULL,
    contract text COLLATE "C" NOT NULL,
    request_hash text COLLATE "C" NOT NULL,
    agent_id numeric(78, 0) NOT NULL,
    validator text NOT NULL,
    request_uri text,
    requested_at bigint,
    request_block bigint,
    score smallint,
    response_uri text,
    response_hash text,
    tag text,
    responded_at bigint,
    response_block bigint,
    PRIMARY KEY (chain_id, contract, request_hash)
);
CREATE INDEX ix_validations_agent ON validations (agent_id, chain_id);

CREATE TABLE sync_cursors (
    chain_id bigint NOT NULL,
    contract text NOT NULL,
    first_block bigint NOT NULL,
    next_block bigint NOT NULL,
    PRIMARY KEY (chain_id, contract)
);

CREATE TABLE sync_checkpoints (
    chain_id bigint NOT NULL,
    block_number bigint NOT NULL,
    block_hash text NOT NULL,
    PRIMARY KEY (chain_id, block_number)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(_TABLES)
