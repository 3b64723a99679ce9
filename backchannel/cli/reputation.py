"""`backchannel reputation`: import and sync chain data."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from backchannel.cli.importing import DateOrderOption, EncodingOption, FileArgument, report_import
from backchannel.cli.local import with_services
from backchannel.cli.progress import Meter, meter
from domain.common.errors import InvalidInput, Unavailable
from domain.feedback.repairs import storable
from domain.reputation.ingest.models import ADDRESS, MAX_BIGINT, UNNAMED_FILE, normalise_address
from domain.reputation.ingest.sync import SyncPlan, SyncProgress
from domain.transfer.rows import ReadOptions

if TYPE_CHECKING:
    from resolvers.context import Services

app = typer.Typer(help="ERC-8004 ratings, which all projects share.", no_args_is_help=True)

ChainOption = Annotated[int, typer.Option(min=0, max=MAX_BIGINT, metavar="N", help="0 for ratings on no chain.")]


@app.command("import")
def import_file(
    file: FileArgument,
    chain_id: ChainOption,
    encoding: EncodingOption = None,
    date_order: DateOrderOption = None,
    revocations: Annotated[
        bool, typer.Option("--revocations", help="Rows with no score are revocations, whatever else they hold.")
    ] = False,
) -> None:
    """Read ratings, revocations, validations or agents from CSV or JSON. Files may come in any order, and twice."""
    from resolvers.reputation.file_import import import_ratings

    name = _recorded_name(file.name) if Path(str(file.name)).is_file() else UNNAMED_FILE

    async def run(services: "Services") -> int:
        options = ReadOptions(encoding, date_order)
        steps = import_ratings(services, chain_id, file, options, name=name, are_revocations=revocations)
        return await report_import(steps, "rows")

    raise typer.Exit(with_services(run))


@app.command()
def files(chain_id: ChainOption) -> None:
    """List the imported files, each after the number of its records."""
    from resolvers.reputation.file_import import imported_files

    for name, count in with_services(lambda services: imported_files(services, chain_id)).items():
        print(f"{count}\t{name}")


@app.command()
def remove(
    file: Annotated[str, typer.Argument(metavar="FILE", help="The path that was imported. It need not exist now.")],
    chain_id: ChainOption,
) -> None:
    """Delete the records that a file brought in, except those that another file or a node gave too."""
    from resolvers.reputation.file_import import remove_file

    name = file if file == UNNAMED_FILE else _recorded_name(file)
    print(f"Records removed: {with_services(lambda services: remove_file(services, chain_id, name))}.")


def _recorded_name(path: str) -> str:
    return storable(str(Path(path).resolve()))


@app.command()
def sync(
    rpc: Annotated[str, typer.Option(metavar="URL", envvar="BACKCHANNEL_RPC_URL", help="The node's HTTP address.")],
    from_block: Annotated[
        int | None, typer.Option(min=0, max=MAX_BIGINT, metavar="N", help="Where to start. Later runs resume.")
    ] = None,
    rescan: Annotated[bool, typer.Option("--rescan", help="Read again what has been read, for missed logs.")] = False,
    follow: Annotated[bool, typer.Option("--follow", help="Keep reading new blocks.")] = False,
    identity: Annotated[str | None, typer.Option(metavar="ADDRESS", help="In place of the official registry.")] = None,
    reputation: Annotated[str | None, typer.Option(metavar="ADDRESS", help="In place of the official one.")] = None,
    validation: Annotated[
        list[str] | None, typer.Option(metavar="ADDRESS", help="Another validation registry. Repeat it for several.")
    ] = None,
    confirmations: Annotated[int, typer.Option(min=0, metavar="N", help="Stay this many blocks behind the head.")] = 0,
    fetch_metadata: Annotated[
        bool, typer.Option("--fetch-metadata", help="Fetch agents' metadata from the public URLs that they name.")
    ] = False,
    ipfs_gateway: Annotated[
        str | None, typer.Option(metavar="URL", help="Fetch ipfs:// metadata too, from here.")
    ] = None,
) -> None:
    """Read the ERC-8004 registries from a node. It can be stopped at any time, and resumes."""
    if ipfs_gateway and not (fetch_metadata and ipfs_gateway.startswith(("http://", "https://"))):
        raise InvalidInput("--ipfs-gateway takes an http:// or https:// address, and needs --fetch-metadata.")
    plan = SyncPlan(
        identity=identity and _address(identity, "--identity"),
        reputation=reputation and _address(reputation, "--reputation"),
        validation=tuple(_address(one, "--validation") for given in validation or () for one in given.split(",")),
        from_block=from_block,
        rescan=rescan,
        confirmations=confirmations,
        follow=follow,
        fetch_metadata=fetch_metadata,
        ipfs_gateway=ipfs_gateway,
    )
    if find_spec("web3") is None:
        raise Unavailable("Sync needs the package web3. Install Backchannel with its chain extra.")
    from resolvers.reputation.sync import sync_chain

    with meter() as progress:
        done = with_services(lambda services: sync_chain(services, rpc.strip(), plan, _ProgressPrinter(progress)))
    fetched = f", {done.profiles} metadata fetched" if fetch_metadata else ""
    print(
        f"Chain {done.chain_id} is read up to block {max(done.last_block, 0)}: {done.stored} records stored, "
        f"{done.undone} taken back, {done.malformed} malformed logs skipped{fetched}."
    )


def _address(given: str, option: str) -> str:
    if not ADDRESS.fullmatch(address := normalise_address(given)):
        raise InvalidInput(f"{option} must be an address: 0x and 40 hexadecimal digits.")
    return address


class _ProgressPrinter:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter

    def advanced(self, progress: SyncProgress) -> None:
        status = f"block {max(progress.next_block - 1, 0):,} of {progress.last_block:,}, {progress.stored:,} records"
        for count, what in ((progress.malformed, "malformed"), (progress.profiles, "metadata fetched")):
            status += f", {count:,} {what}" if count else ""
        self._meter.show(progress.fraction_read, status)

    def notice(self, text: str) -> None:
        self._meter.say(text)
