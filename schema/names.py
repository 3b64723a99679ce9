"""The types whose GraphQL names are not those of their models, and the connections of derived fields."""

import strawberry

import schema.feedback.read  # noqa: F401 (an entry of a timeline holds a `Feedback`)
from domain.access import audit
from domain.access.keys import Grant
from domain.billing import credits
from domain.calls.timeline import TimelineEntry
from domain.changes import BulkResult
from domain.common.paging import NumberedPage
from domain.reputation.overview import ListedAgent
from schema.common.models import derived_from
from schema.common.paging import Connection


@derived_from(Grant)
class OAuthGrant:
    pass


@derived_from(credits.Account)
class Billing:
    pass


@derived_from(BulkResult)
class BulkUpdate:
    pass


@derived_from(BulkResult)
class IssueBulkResult:
    pass


@derived_from(credits.LedgerEntry)
class LedgerEntry:
    pass


@strawberry.type(description="A page of the ledger.")
class LedgerConnection(Connection[LedgerEntry]):
    pass


@derived_from(TimelineEntry)
class SessionEntry:
    pass


@strawberry.type(description="A page of a session's timeline.")
class TimelineConnection(Connection[SessionEntry]):
    pass


@derived_from(NumberedPage[ListedAgent])
class AgentPage:
    """A page of agents."""


@derived_from(audit.AuditEntry)
class AuditEntry:
    pass


@strawberry.type(description="A page of the audit log.")
class AuditConnection(Connection[AuditEntry]):
    pass
