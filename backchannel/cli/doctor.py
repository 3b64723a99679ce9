import typer

from backchannel.cli.terminal import printable


def doctor() -> None:
    """Check the set-up, and say how to fix it. Exits with 1 if a check fails."""
    from backchannel.doctor import run_checks
    from backchannel.doctor.findings import Level

    failed = False
    for finding in run_checks():
        print(f"{finding.level:<5} {printable(finding.fact)}", flush=True)
        if finding.advice:
            print(f"{'':<5} {printable(finding.advice)}")
        failed |= finding.level is Level.FAIL
    raise typer.Exit(failed)
