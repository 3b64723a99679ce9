"""The x402 SDK's facilitator on loopback, with in-memory chains and test wallets."""

import secrets
import sys
import threading
from base64 import b64decode, b64encode
from types import SimpleNamespace

import jwt
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from tests.billing.stand_in import StandIn

# These imports raise the recursion limit so high that other tests' deeply nested input would crash the process.
_RECURSION_LIMIT = sys.getrecursionlimit()
try:
    from eth_account import Account
    from solders.hash import Hash
    from solders.keypair import Keypair
    from solders.transaction import VersionedTransaction
    from x402 import x402ClientSync, x402FacilitatorSync
    from x402.mechanisms.evm.exact import ExactEvmClientScheme, ExactEvmFacilitatorScheme
    from x402.mechanisms.evm.types import TransactionReceipt
    from x402.mechanisms.svm.constants import SOLANA_DEVNET_CAIP2, TOKEN_PROGRAM_ADDRESS
    from x402.mechanisms.svm.exact import ExactSvmClientScheme, ExactSvmFacilitatorScheme
    from x402.mechanisms.svm.signers import FacilitatorKeypairSigner, KeypairSigner
    from x402.schemas import PaymentRequired, VerifyRequest
finally:
    sys.setrecursionlimit(_RECURSION_LIMIT)

BASE, SOLANA = "eip155:84532", SOLANA_DEVNET_CAIP2
PAYEES = {BASE: Account.create().address, SOLANA: str(Keypair().pubkey())}
KEY = "facilitator-key"


class Token:
    """An in-memory EIP-3009 token, with the interface that the facilitator uses to reach a node."""

    def __init__(self):
        self.transfers = {}
        self.empty_wallets = set()
        # How many more waits for a receipt time out.
        self.receipt_timeouts = 0

    def received_from(self, payer):
        return [value for (sender, _), value in list(self.transfers.items()) if sender == payer.lower()]

    def get_addresses(self):
        return [PAYEES[BASE]]

    def get_code(self, address):
        return b"contract" if address.lower() == "0x036cbd53842c5426634e7929541ec2318f3dcf7e" else b""

    def read_contract(self, token, abi, function, payer, payee, value, after, before, nonce, *signature):
        if (payer.lower(), nonce) in self.transfers:
            raise RuntimeError("execution reverted: authorization is used")
        if payer.lower() in self.empty_wallets:
            raise RuntimeError("execution reverted: transfer amount exceeds balance")

    def write_contract(self, token, abi, function, payer, payee, value, after, before, nonce, *signature, **_):
        self.read_contract(token, abi, function, payer, payee, value, after, before, nonce)
        self.transfers[payer.lower(), nonce] = value
        return f"0x{secrets.token_hex(32)}"

    def wait_for_transaction_receipt(self, transaction):
        if self.receipt_timeouts:
            self.receipt_timeouts -= 1
            raise TimeoutError
        return TransactionReceipt(1, 1, transaction)


class Cluster(FacilitatorKeypairSigner):
    """An in-memory Solana cluster that signs with one of several fee payers, and verifies signatures."""

    def __init__(self):
        super().__init__([Keypair() for _ in range(3)], rpc_url="http://127.0.0.1:9")
        self.sent = []

    def simulate_transaction(self, transaction, network):
        if not all(VersionedTransaction.from_bytes(b64decode(transaction)).verify_with_results()):
            raise RuntimeError("signature failure")

    def send_transaction(self, transaction, network):
        self.sent.append(transaction)
        return str(VersionedTransaction.from_bytes(b64decode(transaction)).signatures[0])

    def confirm_transaction(self, signature, network):
        pass


class FacilitatorStandIn(StandIn):
    def __init__(self):
        super().__init__()
        self.token, self.cluster = Token(), Cluster()
        self._facilitator = x402FacilitatorSync()
        self._facilitator.register([BASE], ExactEvmFacilitatorScheme(self.token))
        self._facilitator.register([SOLANA], ExactSvmFacilitatorScheme(self.cluster))
        self._lock = threading.Lock()
        # Maps a path to a function that receives the real handler, may call it, and returns the reply.
        self.interceptors = {}

    def settings(self, network):
        return {
            "x402_facilitator_url": self.url,
            "x402_facilitator_key": KEY,
            "x402_network": network,
            "x402_pay_to": PAYEES[network],
        }

    def reply(self, path, headers, body):
        if headers["Authorization"] != f"Bearer {KEY}":
            return 401, {}
        return self.interceptors.get(path, lambda handler: handler())(lambda: self._handle(path, body))

    def _handle(self, path, body):
        if path == "/supported":
            return 200, self._facilitator.get_supported().model_dump(exclude_none=True)
        request = VerifyRequest.model_validate_json(body)
        handler = {"/verify": self._facilitator.verify, "/settle": self._facilitator.settle}[path]
        with self._lock:
            return 200, handler(request.payment_payload, request.payment_requirements).model_dump(exclude_none=True)


class CoinbaseStandIn(FacilitatorStandIn):
    """It takes each JWT once and for one route, and sends a failed settlement with an error status."""

    def __init__(self):
        super().__init__()
        self._key, self._nonces = Ed25519PrivateKey.generate(), set()

    def settings(self, network):
        secret = b64encode(self._key.private_bytes_raw() + self._key.public_key().public_bytes_raw()).decode()
        shared = {name: value for name, value in super().settings(network).items() if value != KEY}
        return shared | {"x402_coinbase_key_id": "key-id", "x402_coinbase_key_secret": secret}

    def reply(self, path, headers, body):
        token = headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            claims = jwt.decode(token, self._key.public_key(), ["EdDSA"], {"verify_aud": False})
        except jwt.InvalidTokenError:
            return 401, {}
        nonce = jwt.get_unverified_header(token)["nonce"]
        route = f"{'POST' if body else 'GET'} {headers['Host']}{path}"
        if nonce in self._nonces or (claims["sub"], claims["uris"]) != ("key-id", [route]):
            return 401, {}
        self._nonces.add(nonce)
        status, answer = self._handle(path, body)
        return {None: status, "settlement_pending": 500}.get(answer.get("errorReason"), 400), answer


class _SolanaNode:
    """The two RPC methods that the Solana client calls."""

    def get_account_info(self, mint):
        return SimpleNamespace(value=SimpleNamespace(owner=TOKEN_PROGRAM_ADDRESS, data=bytes(44) + b"\x06"))

    def get_latest_blockhash(self):
        return SimpleNamespace(value=SimpleNamespace(blockhash=Hash.new_unique()))


class Wallet:
    def __init__(self):
        account = Account.create()
        self.address = account.address
        self.evm, self.solana = ExactEvmClientScheme(account), ExactSvmClientScheme(KeypairSigner(Keypair()))
        # The SDK has no public way to supply an RPC client. The Solana test fails if this attribute changes.
        self.solana._clients[SOLANA] = _SolanaNode()

    def register_on(self, client):
        return client.register("eip155:*", self.evm).register(SOLANA, self.solana)

    def sign(self, challenge, **changes):
        """Sign a payment for the requirements with `changes` applied, but declare the original ones as accepted."""
        accepted = challenge["accepts"][0]
        altered = PaymentRequired.model_validate(challenge | {"accepts": [accepted | changes]})
        payment = self.register_on(x402ClientSync()).create_payment_payload(altered)
        return payment.model_dump(exclude_none=True) | {"accepted": accepted}
