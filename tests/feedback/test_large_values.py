"""Values of many small items, up to the limit on their size."""

import pytest

from domain.feedback.repairs import MAX_JSON_BYTES

# Each item as it is sent, and as Postgres prints it.
ITEMS = {"0.0": "0.0", "0": "0", "1e-7": "0.0000001", '"key"': '"key"', "null": "null", '{"a":[]}': '{"a": []}'}


@pytest.mark.parametrize("item", ITEMS)
def test_every_kind_of_item_counts_as_it_is_stored(project, item):
    def submit(count):
        body = f'{{"category": "observation", "description": "many", "observed_value": [{",".join([item] * count)}]}}'
        return project.http.post("/api/feedback", content=body)

    fitting = MAX_JSON_BYTES // len(f"{ITEMS[item]}, ")
    assert submit(fitting + 1).status_code == 413
    query = "SELECT octet_length(observed_value::text) FROM mcp_feedback WHERE id = %s"
    assert project.server.sql(query, [submit(fitting).json()["id"]]) == [(fitting * len(f"{ITEMS[item]}, "),)]
