"""Accounts, who made each key, and the audit log."""

from alembic import op

revision = "0031"
down_revision = "0030"

_STATEMENTS = [
    """ALTER TABLE api_keys
        ADD owner text, ADD created_by text, ADD created_by_key uuid,
        ADD needs_review boolean DEFAULT false NOT NULL""",
    "CREATE INDEX api_keys_owner ON api_keys (owner)",
    """UPDATE api_keys SET created_by = maker.name, created_by_key = maker.id
        FROM api_keys maker WHERE maker.id = api_keys.granted_by""",
    """CREATE TABLE people (
        id uuid PRIMARY KEY,
        email text NOT NULL UNIQUE,
        password_hash text,
        issuer text,
        subject text,
        created_at timestamptz DEFAULT now() NOT NULL,
        UNIQUE (issuer, subject)
    )""",
    """CREATE TABLE person_sessions (
        digest bytea PRIMARY KEY,
        person_id uuid NOT NULL REFERENCES people ON DELETE CASCADE,
        created_at timestamptz DEFAULT now() NOT NULL,
        expires_at timestamptz DEFAULT now() NOT NULL
    )""",
    "CREATE INDEX person_sessions_person ON person_sessions (person_id)",
    """CREATE TABLE account_links (
        digest bytea PRIMARY KEY,
        email text NOT NULL,
        project_id integer,
        role text,
        made_by text NOT NULL,
        made_by_key uuid,
        expires_at timestamptz DEFAULT now() NOT NULL
    )""",
    """CREATE TABLE sign_in_attempts (
        fingerprint text PRIMARY KEY,
        attempts integer NOT NULL,
        expires_at timestamptz DEFAULT now() NOT NULL
    )""",
    """CREATE TABLE audit_log (
        project_id integer NOT NULL,
        id uuid NOT NULL,
        created_at timestamptz DEFAULT now() NOT NULL,
        actor text NOT NULL,
        action text NOT NULL,
        target text NOT NULL,
        PRIMARY KEY (project_id, id)
    )""",
    "CREATE INDEX audit_log_newest ON audit_log (project_id, created_at, id)",
]


def upgrade() -> None:
    for statement in _STATEMENTS:
        op.execute(statement)
