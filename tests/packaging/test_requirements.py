import json
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from domain.common.policy import VERSION
from tests.support.servers import ROOT

PYPROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
RUNTIME = PYPROJECT["project"]["dependencies"]
EXTRAS = [line for lines in PYPROJECT["project"]["optional-dependencies"].values() for line in lines]


def pins(file):
    lines = [line for line in (ROOT / file).read_text().splitlines() if not line.startswith("#")]
    return {(canonicalize_name(pin.name), str(pin.specifier).removeprefix("==")) for pin in map(Requirement, lines)}


@pytest.mark.parametrize(
    ("file", "wanted"),
    [("requirements.txt", RUNTIME), ("requirements-dev.txt", RUNTIME + EXTRAS + PYPROJECT["dependency-groups"]["dev"])],
)
def test_the_pins_satisfy_pyproject(file, wanted):
    pinned = dict(pins(file))
    for requirement in map(Requirement, wanted):
        version = pinned.get(canonicalize_name(requirement.name))
        assert version, f"{requirement} is not pinned: run ./scripts/pin"
        assert version in requirement.specifier, f"{requirement} is pinned at {version}: run ./scripts/pin"


def test_the_versions_that_serve_are_the_ones_tested():
    assert pins("requirements.txt") <= pins("requirements-dev.txt")


def test_the_server_and_both_clients_have_one_version():
    python_client = tomllib.loads((ROOT / "client" / "pyproject.toml").read_text())["project"]
    npm_client = json.loads((ROOT / "client-js" / "package.json").read_text())
    assert {package["version"] for package in (PYPROJECT["project"], python_client, npm_client)} == {VERSION}
