"""Convert reports to and from the rows of a file. An import restores exactly what an export wrote."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import datetime
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from backchannel_client.redaction import redact_json
from domain.common.errors import InvalidInput
from domain.common.identifiers import as_uuid
from domain.common.inputs import MAX_LONG_TEXT, Choice, decode_if_json, is_blank
from domain.common.jsontext import dumps, loads
from domain.feedback.intake import NewReport, Submission, read_submission
from domain.feedback.models import Feedback, Status
from domain.feedback.projection import PUBLIC_FIELDS, WHOLE, WHOLE_JSON, ReportForm
from domain.feedback.repairs import Repairer, storable
from domain.feedback.triage import FeedbackUpdate
from domain.privacy.scrubbing import USER_HASH_BYTES, Privacy, map_texts
from domain.transfer.cells import bad_value, read_time, refuse_future
from domain.transfer.rows import Layout, Row, column_key

T = TypeVar("T")

_JSON_VALUES = ("observed_value", "expected_value")
_JSON_COLUMNS = frozenset({*_JSON_VALUES, "context", "repairs", "stack", "argument_types"})
_COLUMNS = {column_key(name): name for name in (*PUBLIC_FIELDS, *Submission.model_fields)} | {
    "feedbackid": "id",
    "timestamp": "observed_at",
}
_MAX_REPAIRS = 100
# What a report says, as opposed to its triage. These fields tell two reports with one id apart.
_CONTENT = tuple(name for name in Submission.model_fields if name in Feedback.model_fields)

# Spreadsheets evaluate a cell that starts like this, unless an apostrophe precedes it. A cell that already has
# such apostrophes gets one more, so that import can always remove exactly one.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20])")


class ExportFormat(Choice):
    NDJSON = "ndjson"
    CSV = "csv"

    @property
    def media_type(self) -> str:
        return "text/csv; charset=utf-8" if self is ExportFormat.CSV else "application/x-ndjson"

    @property
    def header(self) -> bytes:
        return f"{','.join(PUBLIC_FIELDS)}\r\n".encode() if self is ExportFormat.CSV else b""

    @property
    def projection(self) -> ReportForm[Any]:
        """The form in which `render` takes reports."""
        return WHOLE if self is ExportFormat.CSV else WHOLE_JSON

    def render(self, reports: Iterable[object]) -> bytes:
        if self is ExportFormat.NDJSON:
            return b"".join(dumps(report) + b"\n" for report in reports)
        text = io.StringIO()
        # Quote every cell, or a spreadsheet that splits at semicolons would split inside them.
        writer = csv.writer(text, quoting=csv.QUOTE_ALL)
        writer.writerows([_to_cell(name, getattr(report, name)) for name in PUBLIC_FIELDS] for report in reports)
        return text.getvalue().encode()


def _to_cell(name: str, value: object) -> str:
    if value is None:
        return ""
    if name in _JSON_COLUMNS:
        text = dumps(value).decode()
    elif isinstance(value, datetime):
        text = dumps(value).decode().strip('"')
    else:
        text = str(value)
    return f"'{text}" if _FORMULA.match(text) else text


def _from_cell(name: str | None, text: str) -> Any:
    if text.startswith("'") and _FORMULA.match(text):
        text = text[1:]
    if not text.strip():
        return None
    # NaN and Infinity are stored as text either way, so they need no parsing or repair.
    if name in _JSON_VALUES and text.strip().lstrip("-") not in ("NaN", "Infinity"):
        try:
            return loads(text)
        except InvalidInput:
            return text.strip()
    return text


def _check_header(keys: Collection[str]) -> None:
    if missing := [name for name in ("category", "description") if name not in keys]:
        raise InvalidInput(f"Reports need a column named {' and one named '.join(missing)}.")


FEEDBACK_LAYOUT = Layout(_COLUMNS, _check_header, "the columns category and description")


class ImportedReport(NamedTuple):
    report: NewReport
    place: str
    # The id to use if another report has the row's. It is None for a UUID, which is meant to be unique.
    spare_id: UUID | None

    def repeats(self, stored: Feedback, privacy: Privacy) -> bool:
        """Return whether this row is the stored report, which may have been triaged, redacted or scrubbed since."""
        report = self.report
        given = vars(report.submission) | {"session_id": report.session_id, "client_type": report.client_type}
        new, old = (loads(dumps(_content(fields))) for fields in (given, vars(stored)))
        if new != old:
            new, old = (map_texts(redact_json(fields), Privacy(privacy.hash_key).scrub) for fields in (new, old))
        is_same_time = report.created_at in (None, stored.created_at)
        return new == old and is_same_time and report.user_hash in (None, stored.user_hash)


def read_report(row: Row, *, redacting: bool, privacy: Privacy, occurrence: Callable[[bytes], int]) -> ImportedReport:
    """Validate a row as a submission, but keep its id, status and times. `occurrence` counts equal rows."""
    fields = _fields(row)
    given_id = fields.pop("id", None)
    # Issues are not exported: imported reports are grouped anew.
    fields.pop("issue_id", None)
    key_id, user_hash = _pop_exported(fields, "key_id", UUID), _pop_exported(fields, "user_hash", _read_user_hash)
    observed_at, created_at, updated_at = (
        None if is_blank(value := fields.pop(name, None)) else read_time(value, name, row.notation)
        for name in ("observed_at", "created_at", "updated_at")
    )
    repairer = Repairer(redacting=redacting, scrub=privacy.scrub)
    repairer.repairs = list(map(privacy.scrub, _read_repairs(fields.pop("repairs", None))))
    known_repairs = len(repairer.repairs)
    notes = fields.pop("resolution_notes", None)
    if isinstance(notes, str):
        notes = repairer.text(notes, "resolution_notes", MAX_LONG_TEXT)
    try:
        triage = FeedbackUpdate.parse({"status": fields.get("status"), "resolution_notes": notes})
        submission = read_submission(fields | {"timestamp": observed_at}, repairer)
    except InvalidInput as error:
        raise _add_value_to_message(error, fields) from None
    dates = {"created_at": created_at, "observed_at": observed_at, "updated_at": updated_at}
    created_at = next((refuse_future(moment, name) for name, moment in dates.items() if moment), None)
    content = submission
    if len(repairer.repairs) > known_repairs:
        # An id must not depend on whether the project scrubs.
        content = read_submission(fields | {"timestamp": observed_at}, Repairer(redacting=redacting))
    report_id, spare_id = _ids(given_id, _content_digest(content, row, created_at), occurrence)
    if submission.idempotency_key:
        submission = submission.model_copy(update={"idempotency_key": None})
    report = NewReport(
        id=report_id,
        submission=submission,
        session_id=submission.session_id or "import",
        client_type=submission.client_type or "unknown",
        repairs=repairer.repairs,
        status=triage.status or Status.NEW,
        resolution_notes=triage.resolution_notes,
        created_at=created_at,
        updated_at=updated_at or created_at,
        key_id=key_id,
        user_hash=privacy.user_hash(submission.user_id) if submission.user_id else user_hash,
    )
    return ImportedReport(report, row.place, spare_id)


def _fields(row: Row) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for spelling, value in row.fields.items():
        name = _COLUMNS.get(column_key(spelling))
        if row.notation.untyped and (value := _from_cell(name, value)) is None:
            continue
        if name and is_blank(fields.get(name)):
            fields[name] = value
        elif name is None:
            fields[spelling] = value
        elif not is_blank(value) and value != fields[name]:
            # A second spelling of a field, with another value, goes into the context like an unknown one.
            fields[f"other {spelling}"] = value
    return fields


def _add_value_to_message(error: InvalidInput, fields: dict[str, Any]) -> InvalidInput:
    value = fields.get(error.field or "")
    if error.field and not is_blank(value) and error.message.startswith(f"{error.field} must"):
        return bad_value(error.field, value, error.message.removeprefix(f"{error.field} ").removesuffix("."))
    return error


def _read_repairs(given: object) -> list[str]:
    repairs = [] if is_blank(given) else decode_if_json(given)
    if not (isinstance(repairs, list) and len(repairs) <= _MAX_REPAIRS and all(isinstance(r, str) for r in repairs)):
        raise bad_value("repairs", given, f"is not a JSON array of {_MAX_REPAIRS} texts at most")
    return [storable(repair) for repair in repairs]


def _ids(given: object, digest: bytes, occurrence: Callable[[bytes], int]) -> tuple[UUID, UUID | None]:
    """Return a row's id and its spare id, which are the same in every run. Stored data depends on the derivation."""
    if is_blank(given):
        return as_uuid(f"row {digest.hex()} {occurrence(digest)}"), None
    if isinstance(given, bool | dict | list):
        raise bad_value("id", given, "is neither text nor a number")
    try:
        return UUID(str(given).strip()), None
    except ValueError:
        report_id = as_uuid(storable(str(given)))
        return report_id, as_uuid(f"row {digest.hex()} {report_id}")


def _pop_exported(fields: dict[str, Any], name: str, read: Callable[[str], T]) -> T | None:
    """Take a field that only an export has. Another program's column of this name stays, and goes into the context."""
    given = fields.pop(name, None)
    try:
        return None if is_blank(given) else read(str(given))
    except ValueError:
        fields[name] = given
        return None


def _read_user_hash(text: str) -> str:
    if len(digest := bytes.fromhex(text)) != USER_HASH_BYTES:
        raise ValueError(text)
    return digest.hex()


def _environments(fields: Mapping[str, Any]) -> list[tuple[str, Any]]:
    return [(name, value) for name, value in fields.items() if column_key(name) == "environment"]


def _content(fields: Mapping[str, Any]) -> list[Any]:
    """A report that was stored before the field existed has its environment in its context."""
    named = dict(_environments(fields["context"]))
    context = {name: value for name, value in fields["context"].items() if name not in named}
    environment = fields["environment"] or next((str(value).strip() for value in named.values()), None)
    return [{**fields, "context": context, "environment": environment}[name] for name in _CONTENT]


def _content_digest(submission: Submission, row: Row, created_at: datetime | None) -> bytes:
    # Absent fields are left out, so that adding a field changes no id.
    content = submission.model_dump(exclude_defaults=True) | {"created_at": created_at}
    # Stored ids were derived while this column still went into the context.
    if content.pop("environment", None):
        cells = {
            name: _from_cell(None, cell) if row.notation.untyped else cell for name, cell in _environments(row.fields)
        }
        if given := {name: value for name, value in cells.items() if value is not None}:
            content["context"] = given | submission.context
    return hashlib.sha256(json.dumps(content, sort_keys=True, default=str).encode()).digest()[:16]
