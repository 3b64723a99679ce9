"""Tier 0: ratings, validations and identity, as the registries hold them."""

from typing import Any

from domain.common.fields import BigInt
from domain.common.inputs import Choice
from domain.reputation.results import Answer, ChainAnswer, Result, about

# The threshold for a positive score, and for a response that passes validation.
PASS_MARK = 50


class Exclusion(Choice):
    """Why a rating is not a score. The first that applies is the reason."""

    REVOKED = "revoked", "Its client took it back."
    MEASURE = "measure", "Its tag names a quantity in some unit, such as responseTime."
    FLAG = "flag", "Clients use its tag with 0 or 1 only."
    OUT_OF_RANGE = "outOfRange", "Its value is below 0 or above 100."


class AgentRating(Result):
    """What one client said of an agent. Its texts come from the chain, and are untrusted."""

    chain_id: BigInt = about("The chain that holds it.")
    client_address: str = about("Who gave it, in lower case.")
    feedback_index: BigInt = about("Counted from 1 for each agent and client.")
    score: float | None = about("The value when it is a score from 0 to 100; else null.")
    value: str = about("The exact value, with its decimal point in place.")
    value_decimals: int = about("How many decimals the value has.")
    excluded_as: Exclusion | None = about("Why it is not a score; null when it is one.")
    tag1: str | None = about("The first tag, which decides the value's unit.")
    tag2: str | None = about("The second tag.")
    endpoint: str | None = about("The agent's endpoint that was rated.")
    file_uri: str | None = about("Where the client keeps the details.")
    file_hash: str | None = about("The hash of that file.")
    block_number: BigInt | None = about("Its block, if known.")
    timestamp: BigInt = about("When it was given, in Unix seconds.")


class RatingList(Answer):
    """A page of an agent's unrevoked ratings."""

    feedbacks: list[AgentRating] = about("Newest first.")
    total: int = about("How many match, on all pages.")
    has_more: bool = about("Whether another page follows.")


class AgentValidation(Result):
    """A request for validation, with its last response."""

    chain_id: BigInt = about("The chain that holds it.")
    contract: str = about("The validation registry's address.")
    validator_address: str = about("Who was asked.")
    request_hash: str = about("Identifies the request within its contract.")
    request_uri: str | None = about("What was to be validated.")
    response: int | None = about("1 for validated, 0 for rejected, null while pending.")
    score: int | None = about("The raw response, from 0 to 100.")
    response_uri: str | None = about("The validator's evidence.")
    response_hash: str | None = about("The hash of that evidence.")
    tag: str | None = about("The validator's label for the response.")
    block_number: BigInt | None = about("The block of the last response, or of the request while pending.")
    timestamp: BigInt | None = about("The time of that block, in Unix seconds.")
    requested_at: BigInt | None = about("When it was requested, in Unix seconds.")


class ValidationList(Answer):
    """A page of an agent's validations."""

    validations: list[AgentValidation] = about("Newest first.")
    total: int = about("How many match, on all pages.")
    has_more: bool = about("Whether another page follows.")


class AgentProfile(ChainAnswer):
    """An agent's identity. Fields are null for an agent known only from ratings or validations."""

    owner: str | None = about("The present owner's address.")
    token_uri: str | None = about("Where its registration file is.")
    registered_at: BigInt | None = about("When it was registered, in Unix seconds.")
    metadata: dict[str, Any] | None = about("Its registration file, as its owner wrote it; untrusted.")
