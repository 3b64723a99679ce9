from typing import Annotated

import typer

from backchannel.settings import Settings
from domain.common.errors import InvalidInput

app = typer.Typer(help="The database itself.", no_args_is_help=True)


@app.command()
def migrate() -> None:
    """Bring the tables up to this version's schema. Older servers must be stopped, and can't use them afterwards."""
    from backchannel.storage import database_url
    from db import migrations
    from db.core.schema_version import SCHEMA

    with database_url(Settings.load()) as url:
        before = migrations.migrate(url)
    done = {None: "Created the tables, with", SCHEMA: "The database already has"}.get(before, f"Migrated {before} to")
    print(f"{done} schema {SCHEMA}.")


@app.command()
def distribute(
    shards: Annotated[
        int | None, typer.Option(min=1, max=1024, help="How many shards to make. By default, citus.shard_count.")
    ] = None,
) -> None:
    """Shard the database by project over a Citus cluster. Running it again changes nothing."""
    from db.sharding.distribute import distribute

    if (url := Settings.load().database_url) is None:
        raise InvalidInput("The private Postgres has no Citus. Set BACKCHANNEL_DATABASE_URL to a Citus coordinator.")
    sharded, layout = distribute(url.get_secret_value(), shards)
    done = f"Sharded {len(sharded)} tables by project." if sharded else "The database is already sharded by project."
    print(f"{done} It has {layout}.")
