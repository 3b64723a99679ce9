import asyncio
from collections.abc import Iterator

from backchannel.doctor.billing import check_billing_audit
from backchannel.doctor.findings import Finding, fail, ok, warn
from backchannel.saved_access import SavedAccess
from backchannel.settings import Settings
from backchannel.storage import database_url
from db.billing.audit import audit_billing
from db.core.inspection import DatabaseFacts, inspect_database
from db.core.quotas import POOL_SIZE
from db.core.schema_version import known_revisions
from db.embedded import binaries_for_new_database, has_database
from db.migrations import OLDEST_POSTGRES
from db.sharding.layout import Layout
from domain.access.keys import digest_of
from domain.common.errors import BackchannelError, DiskFull
from domain.jobs import JobHealth

# The pool, and the connection that listens for notifications.
_CONNECTIONS_PER_WORKER = POOL_SIZE + 1
_FREE_SPACE = "Free some space, or enlarge the disk. The server recovers by itself."


def check_database(settings: Settings, saved: SavedAccess | None) -> Iterator[Finding]:
    private = settings.database_url is None
    saved_keys = {"admin": digest_of(saved.admin_key), "submit": digest_of(saved.submit_key)} if saved else {}
    try:
        if private and not has_database(settings.data_dir):
            programs = binaries_for_new_database(settings.data_dir)
            yield ok(f"The first start will create a private Postgres with the programs in {programs}.")
            return
        with database_url(settings) as url:
            facts = asyncio.run(inspect_database(url, saved_keys.values()))
            audit = asyncio.run(audit_billing(url)) if facts.has_contents and settings.billing else None
    except DiskFull as error:
        yield fail(error.message, _FREE_SPACE)
        return
    except BackchannelError as error:
        yield fail(error.message, "" if private else "Check BACKCHANNEL_DATABASE_URL, and that Postgres is running.")
        return
    pooled = ", through a pooler" if facts.behind_pooler else ""
    yield ok(f"{'The private ' if private else ''}Postgres {facts.version} answers{pooled}, and holds {facts.size}.")
    yield from _check_postgres(facts)
    yield _check_schema(facts)
    if facts.shards:
        yield from _check_shards(facts.shards)
    if facts.has_contents:
        yield from _check_contents(facts, settings, saved_keys)
    if audit:
        yield from check_billing_audit(audit)


def _check_postgres(facts: DatabaseFacts) -> Iterator[Finding]:
    recreate = "Use a database made with: CREATE DATABASE … TEMPLATE template0 ENCODING 'UTF8' LOCALE 'C.UTF-8'"
    if facts.version < OLDEST_POSTGRES:
        yield fail(f"Postgres {facts.version} is too old.", f"Upgrade it to {OLDEST_POSTGRES} or later.")
    if facts.encoding != "UTF8":
        yield fail(f"The database's encoding is {facts.encoding}.", recreate)
    elif not facts.folds_case:
        yield warn("The database's locale is C, so search ignores letter case in ASCII only.", recreate)
    if facts.read_only:
        yield fail("The database is read-only.", "Point BACKCHANNEL_DATABASE_URL at the primary.")
    if facts.disk_is_full:
        yield fail("The database's disk is full.", _FREE_SPACE)
    for name in facts.disabled_settings:
        risk = "queries will slow down" if name == "autovacuum" else "a crash can lose acknowledged reports"
        yield warn(f"Postgres has {name} off, so {risk}.", "Turn it on.")
    if facts.free_connections < _CONNECTIONS_PER_WORKER and not facts.behind_pooler:
        yield warn(
            f"Postgres has {facts.free_connections} connections free; a worker may use {_CONNECTIONS_PER_WORKER}.",
            "Raise max_connections, or put PgBouncer in front.",
        )


def _check_schema(facts: DatabaseFacts) -> Finding:
    known = known_revisions()
    if facts.revision == known[0]:
        return ok(f"The schema is up to date ({facts.revision}).")
    if facts.revision is not None and facts.revision not in known:
        return fail(f"The schema ({facts.revision}) is from a newer Backchannel.", "Upgrade this installation.")
    if not facts.may_create:
        return fail("The database user may not create tables.", "Make that user the owner of the database.")
    if facts.revision is None:
        return ok("The next start will create the tables.")
    return ok("The next start will migrate the tables.", "Take a backup first, and stop the older servers.")


def _check_shards(layout: Layout) -> Iterator[Finding]:
    if not layout.shard_count:
        yield warn("Citus is installed, but every table is on the coordinator.", "Run: backchannel database distribute")
    elif all(layout.shards_by_node.values()):
        yield ok(f"Projects are spread over {layout}.")
    else:
        yield warn(f"Projects are spread over {layout}.", "Use every node with: SELECT citus_rebalance_start()")
    for node in layout.unreachable:
        yield fail(f"The Citus worker {node} does not answer.", "Start it, or promote its standby.")


def _check_contents(facts: DatabaseFacts, settings: Settings, saved_keys: dict[str, bytes]) -> Iterator[Finding]:
    for name in settings.visitor_projects:
        if name not in facts.projects:
            yield warn(
                f"BACKCHANNEL_VISITOR_PROJECTS names {name}, which is not a project.",
                f"Make it with: backchannel project create {name}",
            )
    for scope, digest in saved_keys.items():
        if digest not in facts.active_keys:
            yield warn(
                f"The {scope} key in {SavedAccess.path(settings.data_dir)} is revoked, or is another database's.",
                f"Put a new one there, from: backchannel key create --scope {scope}",
            )
    for name in facts.projects_counting_no_span:
        yield warn(
            f"Spans are arriving in the project {name}, but none is a tool call, so nothing is counted.",
            "Export the MCP server's own spans, whose mcp.method.name is tools/call. See docs/calls.md.",
        )
    for project, health in facts.jobs.items():
        yield from _check_jobs(project, health)


def _check_jobs(project: str, health: JobHealth) -> Iterator[Finding]:
    if health.is_behind:
        yield warn(
            f"Grouping in the project {project} is {health.grouping_lag_seconds / 60:,.0f} minutes behind.",
            "Start a server; if one is running, read its log.",
        )
    if items := health.set_aside_items:
        latest = ", ".join(f"{item.job} {item.item_id} ({item.cause})" for item in items)
        yield warn(
            f"Items set aside in the project {project}: {sum(health.set_aside.values())}. The latest: {latest}.",
            "Search the server's log for the id. An item is tried again later, and after a restart.",
        )
