"""A client for the operator's x402 facilitator, using the `exact` scheme."""

import asyncio
import hashlib
import json
import logging
import time
from base64 import b64decode
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from domain.billing.config import X402Config
from domain.billing.money import format_usdc
from domain.billing.x402 import Json, Payment, PaymentRefused, SettlementPending, is_final
from domain.common.errors import BackchannelError, Unavailable
from domain.common.jsontext import dumps, loads
from domain.feedback.repairs import storable
from providers.payments.x402_auth import auth_headers
from providers.payments.x402_networks import fingerprint, scheme_for

if TYPE_CHECKING:
    import httpx2
    from x402.http import HTTPFacilitatorClient
    from x402.schemas import PaymentPayload, PaymentRequirements, SettleResponse
    from x402.server import x402ResourceServer

logger = logging.getLogger("backchannel")

_VERSION = 2
_SCHEME = "exact"
_MAX_PAYMENT_BYTES = 16 * 1024
_REQUEST_TIMEOUT = 10.0
# Settlement waits for a block to be confirmed.
_SETTLEMENT_TIMEOUT = 90.0
# A facilitator may change its fee payers.
_RECONNECT_INTERVAL = 600.0
_PENDING = "settlement_pending"


class _FailedSettlement(ValueError):
    def __init__(self, body: Json) -> None:
        self.body = body


class Facilitator:
    """Methods raise `PaymentRefused` for a bad payment, and `Unavailable` if the facilitator gives no result."""

    _client: "HTTPFacilitatorClient"

    def __init__(self, config: X402Config) -> None:
        self._config = config
        self._http: httpx2.AsyncClient | None = None
        self._server: x402ResourceServer | None = None
        self._connecting: asyncio.Task[x402ResourceServer] | None = None
        self._reconnect_at = 0.0

    async def load(self) -> "x402ResourceServer":
        """Connect in one shared task. After the first success, reconnection happens in the background."""
        is_due = self._server is None or time.monotonic() > self._reconnect_at
        if self._connecting is None or (is_due and self._connecting.done()):
            self._reconnect_at = time.monotonic() + _RECONNECT_INTERVAL
            self._connecting = asyncio.create_task(asyncio.to_thread(self._connect))
            self._connecting.add_done_callback(lambda task: task.cancelled() or task.exception())
        return self._server or await asyncio.shield(self._connecting)

    async def close(self) -> None:
        if self._http:
            await self._http.aclose()

    async def challenge(self, price: int, resource_url: str, description: str, error: str) -> Json:
        server = await self.load()
        from x402.schemas import ResourceInfo

        resource = ResourceInfo(url=resource_url, description=description, mime_type="application/json")
        challenge = await server.create_payment_required_response([self._requirements(server, price)], resource, error)
        return challenge.model_dump(exclude_none=True)

    async def parse_payment(self, given: object, price: int) -> Payment:
        server = await self.load()
        payload, required = _parse_payload(given), self._requirements(server, price)
        # Another process may have quoted a different fee payer. Accept the payment's own, which the facilitator checks.
        if "feePayer" in required.extra and isinstance(fee_payer := payload.accepted.extra.get("feePayer"), str):
            required.extra["feePayer"] = fee_payer
        if server.find_matching_requirements([required], payload) is None:
            ours, theirs = required.model_dump(), payload.accepted.model_dump()
            differing = " and ".join(name for name in ours if ours[name] != theirs[name])
            raise PaymentRefused(f"it differs from the requirements in {differing}")
        digest = hashlib.sha256(json.dumps([price, payload.payload], sort_keys=True).encode()).digest()
        name = fingerprint(self._config, payload.payload)
        return Payment(name, digest, payload.model_dump(), required.model_dump())

    async def verify_payment(self, payment: Payment) -> str | None:
        """Verify the payment, and return the payer's address."""
        server = await self.load()
        with _translate_failures("verify the payment"):
            async with asyncio.timeout(_REQUEST_TIMEOUT):
                result = (await server.verify_payment(*_sdk_models(payment))).verify
        if not result.is_valid:
            raise PaymentRefused(f"the facilitator found it invalid ({_sanitize(result.invalid_reason)})")
        return result.payer and _sanitize(result.payer)

    async def settle_payment(self, payment: Payment, *, is_retry: bool) -> Json:
        """Settle the payment, and return the receipt."""
        await self.load()
        # The SDK's own retry is bypassed: it reports a refusal after "pending" as if nothing had been paid.
        with _translate_failures("settle the payment"):
            async with asyncio.timeout(_SETTLEMENT_TIMEOUT):
                first = await self._settle(payment)
                result = await self._settle(payment) if first.error_reason == _PENDING else first
        receipt, reason = result.model_dump(exclude_none=True), _sanitize(first.error_reason)
        if result.success:
            return receipt
        if is_final(reason, is_retry=is_retry):
            raise PaymentRefused(f"it could not be settled ({reason})", receipt)
        raise SettlementPending(reason, _sanitize(first.transaction) if first.transaction else None)

    async def _settle(self, payment: Payment) -> "SettleResponse":
        from x402.schemas import SettleResponse

        try:
            return await self._client.settle(*_sdk_models(payment))
        except _FailedSettlement as failure:
            # The SDK requires two fields that Coinbase leaves out.
            return SettleResponse.model_validate({"transaction": "", "network": self._config.network} | failure.body)

    def _connect(self) -> "x402ResourceServer":
        import httpx2
        from x402.http import CreateHeadersAuthProvider, FacilitatorConfig, HTTPFacilitatorClient
        from x402.server import x402ResourceServer

        config, scheme = self._config, scheme_for(self._config)
        self._http = self._http or httpx2.AsyncClient(
            timeout=None, follow_redirects=True, event_hooks={"response": [_read_error_reply]}
        )
        client_config = FacilitatorConfig(
            url=config.facilitator_url,
            timeout=_REQUEST_TIMEOUT,
            http_client=self._http,
            auth_provider=CreateHeadersAuthProvider(lambda: auth_headers(config)),
        )
        self._client = HTTPFacilitatorClient(client_config)
        server = x402ResourceServer(self._client).register(config.network, scheme)
        with _translate_failures("list its networks"):
            server.initialize()
        if server.get_supported_kind(_VERSION, config.network, _SCHEME) is None:
            raise Unavailable(f"The x402 facilitator takes no version 2 exact payments on {config.network}.", 60)
        self._server = server
        return server

    def _requirements(self, server: "x402ResourceServer", price: int) -> "PaymentRequirements":
        from x402.schemas import ResourceConfig

        # The price is given in dollars, because tokens differ in their number of decimals.
        resource = ResourceConfig(
            scheme=_SCHEME, network=self._config.network, pay_to=self._config.pay_to, price=f"${format_usdc(price)}"
        )
        return server.build_payment_requirements(resource)[0]


def _parse_payload(given: object) -> "PaymentPayload":
    from x402.schemas import PaymentPayload

    try:
        text = given.encode() if isinstance(given, str) else dumps(given)
        if len(text) > _MAX_PAYMENT_BYTES:
            raise PaymentRefused(f"it is over {_MAX_PAYMENT_BYTES // 1024} KiB")
        decoded = json.loads(text if text.lstrip().startswith(b"{") else b64decode(text + b"=="))
        # Re-encode now, so that JSON that cannot be forwarded is reported as a bad payment, not as an outage.
        text = json.dumps(decoded, allow_nan=False, ensure_ascii=False).encode()
        if isinstance(decoded, dict) and decoded.get("x402Version") != _VERSION:
            raise PaymentRefused(f"its x402Version must be {_VERSION}")
        return PaymentPayload.model_validate_json(text)
    except (ValueError, RecursionError):
        raise PaymentRefused("it is not an x402 payment: a JSON object with accepted and payload") from None


def _sdk_models(payment: Payment) -> tuple["PaymentPayload", "PaymentRequirements"]:
    from x402.schemas import PaymentPayload, PaymentRequirements

    return PaymentPayload.model_validate(payment.payload), PaymentRequirements.model_validate(payment.requirements)


async def _read_error_reply(response: "httpx2.Response") -> None:
    """Recover a verdict that came with an error status, which the SDK would treat as an outage."""
    if response.is_error:
        with suppress(BackchannelError):
            match loads(await response.aread()):
                case {"isValid": False} if response.is_client_error:
                    response.status_code = 200
                case {"success": False} as body:
                    raise _FailedSettlement(body)


@contextmanager
def _translate_failures(task: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        # The package raises ValueError for any reply that it cannot use, and lets its HTTP client's errors through.
        logger.warning("the x402 facilitator did not %s: %s: %.300s", task, type(error).__name__, error)
        cause = "gave no usable reply" if isinstance(error, ValueError | RuntimeError) else "did not answer"
        raise Unavailable(f"The x402 facilitator {cause} when asked to {task}.", 2) from None


def _sanitize(text: str | None) -> str:
    return storable(text or "no reason given")[:200]
