"""The GraphQL schema, composed from each feature's root fields. `python -m schema.root` prints the SDL."""

import strawberry
from strawberry.schema.config import StrawberryConfig

from schema.access import KeyMutations, KeyQueries
from schema.billing import BillingMutations, BillingQueries
from schema.calls.health import HealthQueries, HealthSubscriptions
from schema.calls.timeline import TimelineQueries
from schema.changes import ChangeMutations, ChangeQueries
from schema.common.scalars import SCALARS
from schema.feedback.breakdown import BreakdownQueries
from schema.feedback.intake import IntakeMutations
from schema.feedback.read import FeedbackQueries
from schema.feedback.stream import StreamSubscriptions
from schema.feedback.summary import SummaryQueries, SummarySubscriptions
from schema.feedback.triage import TriageMutations
from schema.issues.bulk import IssueBulkMutations
from schema.issues.merging import MergeMutations, MergeQueries
from schema.issues.read import IssueQueries
from schema.issues.repository import RepositoryMutations, RepositoryQueries
from schema.issues.stream import IssueSubscriptions
from schema.issues.triage import IssueMutations
from schema.messages import MessageMutations, MessageQueries
from schema.nodes import NodeQueries
from schema.reputation.queries import ReputationQueries


def _root(name: str, description: str, *parts: type) -> type:
    return strawberry.type(type(name, parts, {}), description=description)


Query = _root(
    "Query",
    "Everything is read within the key's own project, and needs `read` unless it says otherwise.",
    KeyQueries,
    NodeQueries,
    FeedbackQueries,
    SummaryQueries,
    IssueQueries,
    MergeQueries,
    RepositoryQueries,
    ChangeQueries,
    BreakdownQueries,
    HealthQueries,
    TimelineQueries,
    MessageQueries,
    ReputationQueries,
    BillingQueries,
)
Mutation = _root(
    "Mutation",
    "A change is answered only after it has been committed.",
    IntakeMutations,
    TriageMutations,
    IssueMutations,
    IssueBulkMutations,
    MergeMutations,
    RepositoryMutations,
    ChangeMutations,
    MessageMutations,
    KeyMutations,
    BillingMutations,
)
Subscription = _root(
    "Subscription",
    "Served over graphql-transport-ws, legacy graphql-ws, server-sent events and multipart HTTP. Each needs `read`.",
    StreamSubscriptions,
    SummarySubscriptions,
    IssueSubscriptions,
    HealthSubscriptions,
)

SCHEMA = strawberry.Schema(Query, Mutation, Subscription, config=StrawberryConfig(scalar_map=SCALARS))

if __name__ == "__main__":
    print(SCHEMA)
