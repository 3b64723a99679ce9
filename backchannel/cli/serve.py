import asyncio
import logging
from typing import Annotated

import typer

from backchannel.cli.remote import DEFAULT_PORT
from backchannel.settings import Settings


def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = DEFAULT_PORT,
    workers: Annotated[int, typer.Option(min=1, help="How many processes serve.")] = 1,
    demo: Annotated[bool, typer.Option("--demo", help="Fill a separate demo project with sample traffic.")] = False,
) -> None:
    """Migrate the database, then serve GraphQL, REST, MCP and the dashboard."""
    from backchannel.billing_check import check_billing
    from backchannel.doctor.machine import check_extras, check_variable_names
    from backchannel.process import server
    from backchannel.process.logs import configure_logging
    from backchannel.storage import database_url
    from backchannel.welcome import welcome
    from db.migrations import migrate

    settings = Settings.load()
    check_billing(settings)
    configure_logging()
    for finding in (*check_variable_names(), *check_extras(settings)):
        logging.getLogger("backchannel").warning("%s %s", finding.fact, finding.advice)
    with server.listen(host, port) as listener, database_url(settings) as url:
        address = server.local_url(listener)
        settings = settings.model_copy(
            update={"public_url": settings.public_url or address, "demo": demo or settings.demo}
        )
        migrate(url)
        print(asyncio.run(welcome(settings, url, address)), flush=True)
        server.run(settings, url, listener, workers)
