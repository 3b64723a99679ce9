"""A real local node that runs Registries.sol, and a proxy that injects the faults of public nodes."""

import json
import re
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2
from web3 import HTTPProvider, Web3

from domain.reputation.ingest.sync import MAIN_NETS, Registry
from tests.support import programs
from tests.support.servers import eventually

IDENTITY, REPUTATION = MAIN_NETS[Registry.IDENTITY], MAIN_NETS[Registry.REPUTATION]
VALIDATION = "0x" + "5a" * 20
ANN, BOB = "0x" + "a1" * 20, "0x" + "b2" * 20
REQUEST = b"\x01" * 32
_CONTRACT_OF = {
    "register": IDENTITY,
    "relocate": IDENTITY,
    "transfer": IDENTITY,
    "request": VALIDATION,
    "respond": VALIDATION,
}


def compile_registries():
    request = {
        "language": "Solidity",
        "sources": {"Registries.sol": {"content": Path(__file__).with_name("Registries.sol").read_text()}},
        "settings": {
            "viaIR": True,
            "optimizer": {"enabled": True},
            "evmVersion": "cancun",
            "outputSelection": {"*": {"*": ["abi", "evm.deployedBytecode.object"]}},
        },
    }
    command = programs.npm_command("solcjs", "--standard-json")
    printed = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, check=True).stdout
    output = json.loads(printed[printed.index("{") :])
    assert "contracts" in output, output
    return output["contracts"]["Registries.sol"]["Registries"]


class LocalChain:
    def __init__(self, url, chain_id, compiled):
        self.url, self.id = url, chain_id
        self._web3 = Web3(HTTPProvider(url))
        self._contract = self._web3.eth.contract(abi=compiled["abi"])
        self._code = "0x" + compiled["evm"]["deployedBytecode"]["object"]
        self._sender = self.rpc("eth_accounts")[0]

    def rpc(self, method, *params):
        return self._web3.manager.request_blocking(method, list(params))

    def deploy(self, *addresses):
        for address in addresses:
            self.rpc("anvil_setCode", address, self._code)

    def emit(self, function, *arguments, at=None):
        """Mine one block, and return its number and time."""
        arguments = [
            Web3.to_checksum_address(a) if isinstance(a, str) and len(a) == 42 and a[:2] == "0x" else a
            for a in arguments
        ]
        call = {"from": self._sender, "to": at or _CONTRACT_OF.get(function, REPUTATION), "gas": hex(500_000)}
        self.rpc("eth_sendTransaction", call | {"data": self._contract.encode_abi(function, arguments)})
        self.mine(1)
        block = self._web3.eth.get_block("latest")
        assert len(block["transactions"]) == 1
        return block["number"], block["timestamp"]

    def mine(self, blocks):
        self.rpc("anvil_mine", hex(blocks))


@contextmanager
def local_chain(chain_id, compiled, log):
    command = [programs.anvil(), "--host", "127.0.0.1", "--port", "0", "--chain-id", str(chain_id), "--no-mining"]
    with log.open("w") as output, subprocess.Popen([*command, "--accounts", "1"], stdout=output) as anvil:
        try:
            listening = eventually(lambda: re.search(r"Listening on (\S+)\n", log.read_text()))
            yield LocalChain(f"http://{listening[1]}", chain_id, compiled)
        finally:
            anvil.kill()


@contextmanager
def http_server(answer):
    """`answer(path, body)` returns a status, a JSON value and, optionally, headers."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, value, *headers = answer(self.path, json.loads(body) if body else None)
            content = json.dumps(value).encode()
            self.send_response(status)
            for name, text in {"Content-Length": len(content), **dict(*headers)}.items():
                self.send_header(name, str(text))
            self.end_headers()
            self.wfile.write(content)

        do_POST = do_GET

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=[0.02])
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()


@contextmanager
def faulty_proxy(chain, intercept):
    """`intercept(call, forward)` answers each call, as in `http_server`. `forward()` asks the real node."""
    with (
        httpx2.Client(trust_env=False, timeout=60) as client,
        http_server(lambda _, call: intercept(call, lambda: client.post(chain.url, json=call).json())) as url,
    ):
        yield url


def rpc_error(call, message):
    return {"jsonrpc": "2.0", "id": call["id"], "error": {"code": -32005, "message": message}}


def rate(chain, index, value, tag=b"trade", agent=0, decimals=0, **options):
    return chain.emit("rate", agent, ANN, index, value, decimals, tag, **options)


def values(ask, agent=0):
    answer = ask("getMyFeedbacks", agent)
    return answer if isinstance(answer, str) else sorted(rating["value"] for rating in answer["feedbacks"])


def block_range(call):
    return tuple(int(call["params"][0][name], 16) for name in ("fromBlock", "toBlock"))
