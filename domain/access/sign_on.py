"""Single sign-on through an OpenID provider."""

from dataclasses import dataclass, field
from typing import NamedTuple

from domain.access.keys import DEFAULT_PROJECT

SIGN_ON_PATH = "/login/sso"
CALLBACK_PATH = f"{SIGN_ON_PATH}/callback"


class Attempt(NamedTuple):
    """The secrets of one sign-on. The browser keeps them until the provider sends it back."""

    state: str
    nonce: str
    code_verifier: str


@dataclass(frozen=True, slots=True)
class Identity:
    """Whom an OpenID provider has signed in. Only the issuer and the subject say who that is."""

    issuer: str
    subject: str
    # This is None unless the provider says that it has verified the address.
    email: str | None


@dataclass(frozen=True, slots=True)
class SignOnConfig:
    issuer: str
    client_id: str
    client_secret: str | None = field(repr=False)
    # People with a verified address in one of these domains join `projects` as viewers, on their first sign-in.
    allowed_domains: frozenset[str] = frozenset()
    projects: tuple[str, ...] = (DEFAULT_PROJECT,)

    def admits(self, email: str) -> bool:
        return email.rpartition("@")[2] in self.allowed_domains
