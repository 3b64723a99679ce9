"""The options and progress output that both import commands share."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

import typer

from backchannel.cli.progress import meter
from domain.transfer.rows import DateOrder, ImportStep

FileArgument = Annotated[typer.FileBinaryRead, typer.Argument(metavar="FILE", help="The file, or - for stdin.")]
EncodingOption = Annotated[
    str | None, typer.Option(metavar="NAME", help="The file's encoding, such as cp1250. By default it is detected.")
]
DateOrderOption = Annotated[
    DateOrder | None, typer.Option(case_sensitive=False, help="Whether 01/02/2026 has the day or the month first.")
]


async def report_import(steps: AsyncGenerator[ImportStep], noun: str) -> int:
    """Run the import, and return the exit status: 1 if any row was refused."""
    stored = unchanged = refused = 0
    with meter() as progress:
        async with aclosing(steps):
            async for step in steps:
                for notice in step.notices:
                    progress.say(notice)
                for refusal in step.refusals:
                    progress.say(f"{refusal.place}: {refusal.reason}")
                stored += step.stored
                unchanged += step.unchanged
                refused += len(step.refusals)
                noun = ", ".join(step.kinds) or noun
                progress.show(step.fraction_read, f"{stored + unchanged + refused:,} rows")
    print(f"{noun.capitalize()}: {stored} imported, {unchanged} already there, {refused} refused.")
    return 1 if refused else 0
