"""The context that every resolver receives: the process's services and the caller."""

from dataclasses import dataclass, field
from functools import cached_property

from db.core.database import Database
from db.core.notifications import Notifications
from domain.access.keys import MEMBERSHIP, Caller, Scope
from domain.access.oauth_clients import ClientDocument
from domain.access.people import Role
from domain.billing.x402 import X402Exchange
from domain.common.errors import Forbidden, Unauthenticated
from domain.common.policy import Policy
from resolvers.access.key_cache import KeyCache
from resolvers.billing.service import PaymentService
from resolvers.calls.span_state import SpanIntake
from resolvers.calls.writer import CallWriter
from resolvers.feedback.batch_writer import BatchWriter
from resolvers.issues.idf_cache import IdfCache
from resolvers.reputation.cache import AnswerCache
from resolvers.runtime.rate_limit import RateLimiter
from resolvers.streams.watchers import Streams


class Services:
    """The per-process singletons. None holds state that another process needs."""

    def __init__(self, db: Database, policy: Policy) -> None:
        self.db = db
        self.policy = policy
        self.notifications = Notifications(db)
        self.streams = Streams(self.notifications)
        self.key_cache = KeyCache(db, on_revocation=self.streams.wake_all)
        self.limiter = RateLimiter(policy.rate_limit)
        # OAuth clients' metadata by URL, each after the monotonic time at which it expires.
        self.client_documents: dict[str, tuple[float, ClientDocument]] = {}
        self.idf_cache = IdfCache()
        self.writer = BatchWriter(db)
        self.call_writer = CallWriter(db)
        self.span_intake = SpanIntake()
        self.answers = AnswerCache(db, policy)
        self.payments = PaymentService(db, policy.billing) if policy.billing else None


@dataclass(frozen=True, slots=True)
class Origin:
    """Request metadata from the interface. A submission's own fields take precedence over it."""

    peer: str = ""
    session_id: str | None = None
    client_type: str | None = None
    idempotency_key: str | None = None
    # Requests of a named quota have a rate limit of their own, so that they cannot use up that of reports.
    quota: str = ""


@dataclass(frozen=True)
class Context:
    services: Services
    caller: Caller | None
    origin: Origin = field(default_factory=Origin)
    # An interface that accepts x402 payments sets this.
    x402: X402Exchange | None = None

    @cached_property
    def db(self) -> Database:
        return self.services.db.for_request(self.caller.project_id if self.caller else None)

    @property
    def project_id(self) -> int:
        """This checks no scope, so use it only where `@operation` or `require` has."""
        return self.require().project_id

    def allows(self, scope: Scope) -> bool:
        return self.caller is not None and not self.caller.revoked and scope in self.caller.scopes

    def require(self, *any_of: Scope) -> Caller:
        """Return the caller if its key has any of these scopes. With no scopes, any valid key passes."""
        if self.caller is None:
            raise Unauthenticated("This needs a key. Send it as: Authorization: Bearer KEY")
        if self.caller.revoked:
            raise Unauthenticated("This key has been revoked.")
        if any_of and self.caller.scopes.isdisjoint(any_of):
            raise Forbidden(_explain_refusal(self.caller, any_of))
        return self.caller


def _explain_refusal(caller: Caller, any_of: tuple[Scope, ...]) -> str:
    roles = [role for role in Role if role.scope in any_of]
    if roles and caller.key.source == MEMBERSHIP:
        return f"This needs the role {roles[0]} in this project. One of its admins can change your role."
    needed = f"This needs a key with the {' or '.join(any_of)} scope."
    # No role has this scope, and neither has the first admin key.
    if any_of == (Scope.INSTANCE,):
        return f"{needed} The server's operator makes one with: backchannel key create --scope instance"
    return needed
