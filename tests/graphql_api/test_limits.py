import pytest
from graphql import get_introspection_query

from schema.engine.limits import MAX_ALIASES, MAX_DEPTH, MAX_TOKENS
from tests.graphql_api.clients import first_error, post


def nested(depth):
    return '{ __type(name: "Query") {' + " ofType {" * (depth - 2) + " name" + " }" * depth


def aliased(count, field="__typename"):
    return " ".join(f"a{number}: {field}" for number in range(count))


def chain(length, spreads):
    links = [f"fragment F{n} on Query {{ {f'...F{n + 1} ' * spreads} }}" for n in range(length)]
    return " ".join(["{ ...F0 }", *links, f"fragment F{length} on Query {{ __typename }}"])


PAGES = f"query($n: Int) {{ {aliased(30, 'feedbackList(first: $n) { nodes { description } }')} }}"
INTROSPECTIONS = get_introspection_query().replace("types {", f"{aliased(40, 'types { ...FullType }')} types {{")

REFUSED = {
    "depth": (nested(MAX_DEPTH + 1), "deep"),
    "depth beyond the parser": ("{ a " * 1000 + "}" * 1000, "deep"),
    "nested value": ("{ feedbackList(filter: {context: " + "[" * 1000 + "]" * 1000 + "}) { totalCount } }", "deep"),
    "aliases": (f"{{ {aliased(MAX_ALIASES + 1)} }}", "aliases"),
    "aliases in fragments": (f"{{ ...A ...A ...A }} fragment A on Query {{ {aliased(40)} }}", "aliases"),
    "tokens": ("{" + " a" * MAX_TOKENS + "}", "tokens"),
    "comments": ("#\n" * 100_000 + "{ __typename }", "tokens"),
    "fragment bomb": (chain(60, spreads=2), "cost"),
    "long chain of fragments": (chain(550, spreads=1), "deep"),
    "repeated field": ("{" + " __typename" * 4000 + "}", "repeat"),
    "rows": (PAGES.replace("query($n: Int)", "").replace("$n", "100"), "cost"),
    "rows by a variable's default": (PAGES.replace("$n: Int", "$n: Int = 100"), "cost"),
    "scans": (f"{{ {aliased(60, 'feedbackSummary { total }')} }}", "cost"),
    "introspection many times": (INTROSPECTIONS, "cost"),
}


@pytest.mark.parametrize(("query", "named"), REFUSED.values(), ids=REFUSED)
def test_a_document_past_a_limit_is_refused_unrun(reader, query, named):
    body = post(reader, query)
    assert first_error(body) == ("TOO_LARGE", "query")
    assert named in body["errors"][0]["message"]
    assert "data" not in body


def test_a_document_at_the_limits_runs(reader):
    reader.graphql(nested(MAX_DEPTH))
    assert len(reader.graphql(f"{{ {aliased(MAX_ALIASES)} }}")) == MAX_ALIASES
    reader.graphql(
        """{ feedbackList(first: 100) { edges { cursor node { ...Whole } } nodes { ...Whole } totalCount } }
        fragment Whole on Feedback {
            id description observedValue expectedValue context resolutionNotes history { at by status }
        }"""
    )
    ids = " ".join(f'"{number}"' for number in range(1000))
    bulk = reader.graphql(f"mutation {{ bulkUpdateFeedback(ids: [{ids}], status: NEW) {{ notFound }} }}")
    assert len(bulk["bulkUpdateFeedback"]["notFound"]) == 1000


def test_the_cost_follows_each_requests_variables(reader):
    assert len(reader.graphql(PAGES, n=2)) == 30
    assert first_error(post(reader, PAGES, n=100)) == ("TOO_LARGE", "query")
