"""The checks of `backchannel doctor`. They create and migrate nothing."""

from collections.abc import Iterator

from backchannel.doctor.billing import check_payment_methods
from backchannel.doctor.database import check_database
from backchannel.doctor.findings import Finding, fail, ok
from backchannel.doctor.machine import check_data_folder, check_extras, check_variable_names
from backchannel.doctor.server import check_server
from backchannel.saved_access import SavedAccess
from backchannel.settings import Settings
from domain.common.errors import InvalidInput
from domain.common.policy import VERSION


def run_checks() -> Iterator[Finding]:
    yield from check_variable_names()
    try:
        settings = Settings.load()
    except InvalidInput as error:
        yield fail(error.message, "Correct or unset it. The other checks need valid settings.")
        return
    yield ok(f"The settings are valid for Backchannel {VERSION}.")
    saved = SavedAccess.load(settings.data_dir)
    yield from check_extras(settings)
    yield from check_payment_methods(settings)
    yield from check_data_folder(settings)
    yield from check_database(settings, saved)
    yield from check_server(settings, saved)
