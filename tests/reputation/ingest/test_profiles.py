"""Agents' metadata. The guard is tested with a made-up resolver and transport, so nothing is connected to."""

import asyncio
import base64
import gzip
import json
from urllib.parse import quote

import httpx2
import pytest

from domain.reputation.ingest.profiles import embedded_profile
from providers.public_http import FetchFailed, PublicHttp, is_public

PROFILE = {"name": "Zoë?>>", "capabilities": ["trade"]}
TEXT = json.dumps(PROFILE, ensure_ascii=False)
PUBLIC = "93.184.216.34"


def encoded(content):
    return base64.b64encode(content).decode()


@pytest.mark.parametrize(
    "uri",
    [
        f"data:application/json;base64,{encoded(TEXT.encode())}",
        f"data:application/json;base64,{encoded(TEXT.encode()).rstrip('=')}",
        f"data:application/json;enc=gzip;base64,{encoded(gzip.compress(TEXT.encode(), mtime=0))}",
        f"data:application/json,{quote(TEXT)}",
        f"data:application/json;base64,{TEXT}",
        TEXT,
    ],
    ids=["base64", "unpadded", "gzip", "percent", "mislabelled", "bare"],
)
def test_metadata_is_read_from_the_uri_itself(uri):
    assert embedded_profile(uri) == PROFILE


def test_junk_is_no_metadata():
    bomb = encoded(gzip.compress(b'{"a":"' + b"x" * 10_000_000 + b'"}'))
    for uri in (None, "", "ipfs://Qm", "data:,[1]", "data:;base64,A", f"data:;base64,{bomb}", '{"a":' * 5000):
        assert embedded_profile(uri) is None


def test_metadata_is_made_storable():
    assert embedded_profile('{"name": "a\\u0000", "n": NaN}') == {"name": "a\ufffd", "n": "NaN"}


NOT_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.100 224.0.0.1 255.255.255.255
    :: ::1 fe80::1 fd00::1 fec0::1 ff02::1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::
"""


def test_only_public_addresses_pass():
    assert [address for address in NOT_PUBLIC.split() if is_public(address)] == []
    assert all(map(is_public, [PUBLIC, f"::ffff:{PUBLIC}", "2606:2800:220:1::1"]))


def fetch(url, answer, sent, seconds=30):
    names = {"public.test": [PUBLIC], "inner.test": ["10.0.0.7"], "both.test": [PUBLIC, "10.0.0.7"]}

    async def resolve(host):
        return names.get(host, [host])

    async def handle(request):
        sent.append(request)
        return await answer(request)

    http = PublicHttp(max_bytes=100, seconds=seconds, resolve=resolve, transport=httpx2.MockTransport(handle))
    return asyncio.run(http.get(url))


def answering(status, body=b"", **headers):
    async def answer(request):
        return httpx2.Response(status, headers=headers, stream=httpx2.ByteStream(body))

    return answer


def test_the_request_goes_to_the_address_that_was_checked():
    sent = []
    assert fetch("https://public.test/agent.json", answering(200, b"{}"), sent) == b"{}"
    [request] = sent
    assert str(request.url) == f"https://{PUBLIC}/agent.json"
    assert request.headers["Host"] == request.extensions["sni_hostname"] == "public.test"


@pytest.mark.parametrize(
    "url", ["http://inner.test/", "http://both.test/", "http://public.test@10.0.0.7/", "http://[::1]/", "file:///x"]
)
def test_no_request_is_made_to_a_private_address(url):
    sent = []
    with pytest.raises(FetchFailed, match="not a"):
        fetch(url, answering(200), sent)
    assert sent == []


def test_a_redirect_is_checked_like_the_first_address():
    sent = []
    with pytest.raises(FetchFailed, match="not a public address"):
        fetch("https://public.test/", answering(302, location="http://inner.test/"), sent)
    assert [request.url.host for request in sent] == [PUBLIC]


def test_size_time_and_redirects_are_capped():
    with pytest.raises(FetchFailed, match="over 100 bytes"):
        fetch("https://public.test/", answering(200, b"x" * 101), [])
    with pytest.raises(FetchFailed, match="redirects"):
        fetch("https://public.test/", answering(302, location="/again"), [])
    with pytest.raises(FetchFailed, match="no answer"):
        fetch("https://public.test/", lambda request: asyncio.Event().wait(), [], seconds=0.05)
