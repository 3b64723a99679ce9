import re
from pathlib import Path

from schema.common.internals import core_schema
from schema.engine import limits
from schema.engine.documents import DocumentCache
from schema.root import SCHEMA

DOCS = Path(__file__).parents[2] / "docs"
PAGE = (DOCS / "graphql.md").read_text()


def test_the_examples_are_valid():
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    examples = re.findall(r"```graphql\n(.*?)```", manual, re.DOTALL) + re.findall(r'"query": "(.*?)"', manual)
    assert len(examples) >= 6
    for example in examples:
        DocumentCache(core_schema(SCHEMA)).get(example)


def test_the_stated_limits_are_those_in_force():
    for name, limit in (
        ("document", limits.MAX_TOKENS),
        ("Depth", limits.MAX_DEPTH),
        ("Aliases", limits.MAX_ALIASES),
        ("Cost", limits.MAX_COST),
    ):
        assert f"{name} | {limit:,} |" in PAGE
