"""What a large file costs a node on its way in and out."""

import asyncio
import io
import os
import time
from collections.abc import Awaitable

import aiohttp

from actors.files.storage import MAX_FILE_BYTES
from ops.bench.bed import Bed, Client

SAMPLE_INTERVAL_S = 0.002


async def upload(bed: Bed) -> str:
    """The first upload, a small one, loads the libraries. Its cost is given apart."""
    content, figures = os.urandom(MAX_FILE_BYTES), []
    for objects in ({}, {"store.objects": (bed.folder / "objects").as_uri()}) if bed.redis else ({},):
        async with bed.node(objects) as client:
            await client.turn("warm")
            files: list[str] = []
            figures += ["with objects"] * len(objects) + [
                "loading " + await _cost(client, _send(client, b"small", files)),
                "up " + await _cost(client, _send(client, content, files)),
                "down " + await _cost(client, _fetch(client, files[-1], content)),
            ]
    return "; ".join(figures)


async def _cost(client: Client, work: Awaitable[None]) -> str:
    node, task = client.node, asyncio.ensure_future(work)
    before = peak = node.memory_mb()
    cpu_s, began = node.cpu_s(), time.monotonic()
    while not task.done():
        await asyncio.sleep(SAMPLE_INTERVAL_S)
        peak = max(peak, node.memory_mb())
    await task
    return f"{peak - before:.1f} MB, {node.cpu_s() - cpu_s:.2f} s of CPU in {time.monotonic() - began:.2f} s"


async def _send(client: Client, content: bytes, files: list[str]) -> None:
    form = aiohttp.FormData()
    form.add_field("file", io.BytesIO(content), filename="noise")
    async with client.http.post("/v1/files", data=form, raise_for_status=True) as response:
        files.append((await response.json())["id"])


async def _fetch(client: Client, file: str, content: bytes) -> None:
    async with client.http.get(f"/v1/files/{file}", raise_for_status=True) as response:
        if await response.read() != content:
            raise RuntimeError("the download differs from the upload")
