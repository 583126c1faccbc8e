"""Routes that export data, and erase a person's."""

from typing import ClassVar

import msgspec
import trio
from msgspec import UNSET, Struct, UnsetType

from gateway.http.call import Call
from gateway.http.errors import bad_request, not_found
from gateway.http.json_lines import JsonLines
from gateway.http.routes import Routes
from gateway.http.shapes import Label
from gateway.privacy.erasure import ErasureReport, begin_erasure, read_report
from gateway.privacy.export import DataExporter

ERASURE_WAIT_S = 5

routes = Routes()


class ExportQuery(Struct):
    keeps_blanks: ClassVar[bool] = True
    """An empty `sender` must not be taken for a wish for everyone's data."""

    sender: Label | UnsetType = UNSET
    """Were it optional by None, the sender `null` would be read as that."""


@routes.add("GET", "/v1/export", callers="tenant")
async def export_data(call: Call, query: ExportQuery, exporter: DataExporter) -> JsonLines:
    """All that is the tenant's, or one person's, as JSON lines. The last has the type `end`."""
    return JsonLines(exporter.lines(call.tenant, query.sender or None))


@routes.add("DELETE", "/v1/senders/{sender}", 202, callers="tenant")
async def erase_sender(call: Call) -> ErasureReport:
    """Erases a person's sessions, files, memories and all else. If that takes long, it goes on afterwards."""
    await begin_erasure(call.store, call.tenant, _sender(call))
    report, pause_s = ErasureReport(erased=False), 0.01
    with trio.move_on_after(ERASURE_WAIT_S):
        while not report.erased:
            await trio.sleep(pause_s := min(2 * pause_s, 0.25))
            report = await get_erasure(call)
    return report


@routes.add("GET", "/v1/senders/{sender}/erasure", callers="tenant")
async def get_erasure(call: Call) -> ErasureReport:
    """Whether the person's erasure has finished, and what it has left. This is kept for 7 days."""
    if not (report := await read_report(call.store, call.tenant, _sender(call))):
        raise not_found("erasure")
    return report


def _sender(call: Call) -> str:
    try:
        sender: str = msgspec.convert(call.path["sender"], Label)
    except msgspec.ValidationError:
        raise bad_request("sender: an id has 1 to 200 characters, and no control character") from None
    return sender
