import pytest

from domain.common.jsontext import loads


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_json_bytes_load_in_any_unicode_encoding(encoding):
    """`loads` relies on the undocumented `json.detect_encoding`."""
    assert loads('{"name": "Zoë"}'.encode(encoding)) == {"name": "Zoë"}
