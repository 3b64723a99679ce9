from pathlib import Path

import httpx2
from graphql import build_client_schema, build_schema, get_introspection_query, lexicographic_sort_schema, print_schema

import schema
from schema.root import SCHEMA

SDL = (Path(schema.__file__).parent / "schema.graphql").read_text()


def test_the_committed_sdl_is_current():
    assert f"{SCHEMA}\n" == SDL, "run: python -m schema.root > schema/schema.graphql"


def test_everything_is_described():
    undescribed = []
    for name, named in build_schema(SDL).type_map.items():
        if name.startswith("__"):
            continue
        members = getattr(named, "fields", None) or getattr(named, "values", {})
        parts = {name: named} | {f"{name}.{member}": part for member, part in members.items()}
        for member, part in members.items():
            parts |= {f"{name}.{member}({key})": argument for key, argument in getattr(part, "args", {}).items()}
        undescribed += [place for place, part in parts.items() if not part.description]
    assert undescribed == []


def test_introspection_needs_no_key_and_matches_the_sdl(server):
    query = get_introspection_query(
        specified_by_url=True, directive_is_repeatable=True, schema_description=True, input_value_deprecation=True
    )
    body = httpx2.post(f"{server.url}/graphql", json={"query": query}, timeout=60).json()
    served, committed = build_client_schema(body["data"]), build_schema(SDL)
    assert print_schema(lexicographic_sort_schema(served)) == print_schema(lexicographic_sort_schema(committed))


def test_a_browser_gets_graphiql_without_a_key(server):
    response = httpx2.get(f"{server.url}/graphql", headers={"Accept": "text/html"}, timeout=60)
    assert response.status_code == 200
    assert "GraphiQL" in response.text
