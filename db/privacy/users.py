"""The hash of a user id in SQL, for filters, which are translated without the hash key at hand."""

from domain.privacy.scrubbing import USER_HASH_BYTES, user_prehash


def user_hash_sql(user_id: str) -> str:
    """Return SQL that equals `Privacy.user_hash`. The plain id is not in it."""
    digest = f"sha256(hash_key || decode('{user_prehash(user_id).hex()}', 'hex'))"
    return f"(SELECT left(encode({digest}, 'hex'), {2 * USER_HASH_BYTES}) FROM projects LIMIT 1)"
