"""The operator's settings, read from `BACKCHANNEL_*` environment variables."""

from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from backchannel_client.definition import LOOPBACK_HOSTS
from db.embedded import default_data_dir
from domain.access.keys import DEFAULT_PROJECT, MIN_KEY_LENGTH
from domain.access.sign_on import SignOnConfig
from domain.billing.config import BillingConfig, CardPlan, CoinbaseKey, StripeConfig, X402Config
from domain.common.errors import InvalidInput
from domain.common.model_choice import DEFAULT_MAX_TOKENS, Judge, ModelChoice, Provider
from domain.common.policy import Policy

PREFIX = "BACKCHANNEL_"


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _http_url(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    return url.rstrip("/")


def _secure_url(url: str) -> str:
    if not url.startswith("https://") and urlsplit(url).hostname not in LOOPBACK_HOSTS:
        raise ValueError("must start with https://, unless it is on this machine")
    return url


def _origin(origin: str) -> str:
    return origin if origin == "*" else _http_url(origin).lower()


def _networks(given: tuple[str, ...]) -> tuple[str, ...]:
    """Validate trusted proxies, because uvicorn silently treats an invalid entry as a name that matches no peer."""
    try:
        return tuple(each if each == "*" else str(ip_network(each, strict=False)) for each in given)
    except ValueError:
        raise ValueError("must be IP addresses or networks, such as 10.0.0.0/8, or *") from None


def _valid_key(key: SecretStr) -> SecretStr:
    secret = key.get_secret_value().strip()
    if len(secret) < MIN_KEY_LENGTH or not secret.isascii() or not secret.isprintable():
        raise ValueError(f"must be {MIN_KEY_LENGTH} or more printable ASCII characters")
    return SecretStr(secret)


def _header_secret(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("must be printable ASCII characters")
    return SecretStr(text)


def _reveal(secret: SecretStr | None) -> str | None:
    return secret.get_secret_value().strip() if secret else None


def _starts_with(*prefixes: str) -> AfterValidator:
    """Require a prefix. Stripe's keys and ids are easily mixed up, and each kind has its own."""

    def check(value: SecretStr | str) -> SecretStr | str:
        if not (value if isinstance(value, str) else value.get_secret_value()).startswith(prefixes):
            raise ValueError(f"must start with {' or '.join(prefixes)}")
        return value

    return AfterValidator(check)


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)]
WebAddress = Annotated[str, AfterValidator(_http_url)]
Secret = Annotated[SecretStr, AfterValidator(_header_secret)]
Word = Annotated[str, AfterValidator(str.strip)]

_OIDC = ("oidc_issuer", "oidc_client_id")
_STRIPE = ("stripe_key", "stripe_webhook_secret")
_CARD = ("stripe_price", "stripe_meter")
_X402 = ("x402_facilitator_url", "x402_network", "x402_pay_to")
_COINBASE = ("x402_coinbase_key_id", "x402_coinbase_key_secret")
# Each entry is a feature, the settings that enable it, and the settings that it requires.
_FEATURES = (
    ("Single sign-on", (*_OIDC, "oidc_client_secret", "oidc_allowed_domains"), _OIDC),
    ("Payment by card", (*_CARD, "stripe_meter_webhook_secret"), (*_STRIPE, *_CARD)),
    ("Stripe", (*_STRIPE, "stripe_url"), _STRIPE),
    ("x402", (*_X402, "x402_facilitator_key"), _X402),
    ("Coinbase's facilitator", _COINBASE, (*_X402, *_COINBASE)),
)


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix=PREFIX, env_ignore_empty=True, frozen=True)

    database_url: SecretStr | None = None
    data_dir: Annotated[Path, AfterValidator(Path.expanduser)] = Field(default_factory=default_data_dir)
    admin_key: Annotated[SecretStr, AfterValidator(_valid_key)] | None = None
    visitor_projects: Names = ()
    rate_limit: int = Field(60_000, ge=0)
    public_url: WebAddress | None = None
    allowed_hosts: Names = ()
    cors_origins: Annotated[tuple[Annotated[str, AfterValidator(_origin)], ...], NoDecode, BeforeValidator(_split)] = ()
    trusted_proxies: Annotated[Names, AfterValidator(_networks)] = ("127.0.0.0/8", "::1")
    metrics_token: SecretStr | None = None
    redact: bool = True
    ask_first: bool = False
    retention_days: int | None = Field(None, ge=1, le=36_500)
    call_retention_days: int = Field(7, ge=1, le=36_500)
    # `serve --demo` sets this.
    demo: bool = False

    # Single sign-on.
    oidc_issuer: Annotated[WebAddress, AfterValidator(_secure_url)] | None = None
    oidc_client_id: Word | None = None
    oidc_client_secret: Secret | None = None
    oidc_allowed_domains: Names = ()
    oidc_projects: Names = (DEFAULT_PROJECT,)

    # The reputation tools.
    default_chain: int | None = Field(None, ge=0)
    llm_provider: Provider | None = None
    llm_model: str | None = None
    llm_url: WebAddress | None = None
    llm_key: SecretStr | None = None
    llm_timeout: float = Field(30, gt=0, le=600)
    llm_max_tokens: int = Field(DEFAULT_MAX_TOKENS, ge=1, le=1_000_000)

    # Whether that model also decides suggested merges, which sends reports' text to it.
    judge: bool = False
    judge_daily_limit: int = Field(200, ge=1, le=1_000_000)

    # Billing for the reputation tools.
    billing: bool = False
    stripe_key: Annotated[Secret, _starts_with("sk_", "rk_")] | None = None
    stripe_webhook_secret: Annotated[Secret, _starts_with("whsec_")] | None = None
    stripe_price: Annotated[Word, _starts_with("price_")] | None = None
    stripe_meter: Word | None = None
    stripe_meter_webhook_secret: Annotated[Secret, _starts_with("whsec_")] | None = None
    stripe_url: WebAddress | None = None
    x402_facilitator_url: WebAddress | None = None
    x402_facilitator_key: Secret | None = None
    x402_coinbase_key_id: Word | None = None
    x402_coinbase_key_secret: SecretStr | None = None
    x402_network: Word | None = None
    x402_pay_to: Word | None = None
    x402_rate_limit: int = Field(120, ge=0)

    # The server that `mcp`, `wrap` and `tail` connect to.
    url: WebAddress | None = None
    key: SecretStr | None = None

    @classmethod
    def load(cls) -> Self:
        try:
            return cls()
        except ValidationError as error:
            problem = error.errors()[0]
            message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must", 1)
            message = message.partition(", unable to")[0].replace("a valid boolean", "on or off")
            raise InvalidInput(f"{PREFIX}{str(problem['loc'][0]).upper()} {message}.") from None

    @model_validator(mode="after")
    def _check_model_settings(self) -> Self:
        if not (self.llm_provider or self.llm_model or self.llm_url or self.llm_key):
            return self
        if not (self.llm_provider and self.llm_model and (self.llm_key or self.llm_url)):
            raise InvalidInput(
                f"A language model needs {PREFIX}LLM_PROVIDER (anthropic or openai), {PREFIX}LLM_MODEL, "
                f"and {PREFIX}LLM_KEY or {PREFIX}LLM_URL."
            )
        return self

    @model_validator(mode="after")
    def _check_judge_settings(self) -> Self:
        if self.judge and not self.llm_provider:
            raise InvalidInput(f"{PREFIX}JUDGE needs a language model. Set {PREFIX}LLM_PROVIDER and the rest.")
        return self

    @model_validator(mode="after")
    def _check_settings_are_whole(self) -> Self:
        for feature, enabling, required in _FEATURES:
            missing = [PREFIX + name.upper() for name in required if not getattr(self, name)]
            if missing and any(getattr(self, name) for name in enabling):
                raise InvalidInput(f"{feature} is half configured: it also needs {' and '.join(missing)}.")
        return self

    def billing_terms(self) -> BillingConfig:
        """Return the configured payment methods, whether or not billing is on."""
        stripe = x402 = None
        if self.stripe_key and self.stripe_webhook_secret:
            card = CardPlan(self.stripe_price, self.stripe_meter) if self.stripe_price and self.stripe_meter else None
            secrets = self.stripe_key.get_secret_value(), self.stripe_webhook_secret.get_secret_value()
            stripe = StripeConfig(*secrets, self.stripe_url, card, _reveal(self.stripe_meter_webhook_secret))
        if self.x402_facilitator_url and self.x402_network and self.x402_pay_to:
            key, key_id = _reveal(self.x402_facilitator_key), self.x402_coinbase_key_id
            coinbase = (
                CoinbaseKey(key_id, secret) if key_id and (secret := _reveal(self.x402_coinbase_key_secret)) else None
            )
            x402 = X402Config(
                self.x402_facilitator_url, self.x402_network, self.x402_pay_to, key, self.x402_rate_limit, coinbase
            )
        return BillingConfig(stripe, x402)

    def _model_choice(self) -> ModelChoice | None:
        if not (self.llm_provider and self.llm_model):
            return None
        key = _reveal(self.llm_key)
        return ModelChoice(self.llm_provider, self.llm_model, self.llm_url, key, self.llm_timeout, self.llm_max_tokens)

    def _sign_on(self) -> SignOnConfig | None:
        if not (self.oidc_issuer and self.oidc_client_id):
            return None
        domains = frozenset(domain.removeprefix("@").lower() for domain in self.oidc_allowed_domains)
        return SignOnConfig(
            self.oidc_issuer, self.oidc_client_id, _reveal(self.oidc_client_secret), domains, self.oidc_projects
        )

    def policy(self) -> Policy:
        model = self._model_choice()
        return Policy(
            public_url=self.public_url or "",
            visitor_projects=frozenset(self.visitor_projects),
            rate_limit=self.rate_limit,
            redact=self.redact,
            ask_first=self.ask_first,
            retention_days=self.retention_days,
            call_retention_days=self.call_retention_days,
            default_chain=self.default_chain,
            model=model,
            judge=Judge(model, self.judge_daily_limit) if model and self.judge else None,
            sign_on=self._sign_on(),
            demo=self.demo,
            billing=self.billing_terms() if self.billing else None,
        )
