"""What a daemon has kept of something, wherever that is."""

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path

import redis


def export(client, **query):
    response = client.get("/v1/export", params=query).raise_for_status()
    lines = [json.loads(line) for line in response.content.splitlines()]
    assert (lines[0]["type"], lines[-1]) == ("export", {"type": "end", "whole": True})
    return lines


def of_type(lines, kind):
    return [line for line in lines if line["type"] == kind]


def traces(marker, folder, store_url):
    """The files below the folder, and the Redis keys, that have the marker in their name or their bytes.

    A SQLite file is read as it lies, with its free pages and its log. Redis's own files and the daemon's log
    are passed over.
    """
    found = {}
    for parent, folders, files in os.walk(folder):
        for path in (Path(parent, name) for name in (*folders, *files)):
            if "appendonly" not in str(path) and path.suffix not in (".log", ".toml", ".rdb"):
                found[path] = bytes(path.relative_to(folder)) + _content(path)
    if store_url.startswith("redis"):
        with redis.Redis.from_url(store_url) as client:
            found |= {key: key + _value(client, key) for key in client.scan_iter()}
    return [name for name, content in found.items() if marker.encode() in content]


def _content(path):
    with suppress(IsADirectoryError, FileNotFoundError):
        content = path.read_bytes()
        with suppress(zlib.error):
            return zlib.decompress(content)
        return content
    return b""


def _value(client, key):
    read = {
        b"string": client.get,
        b"hash": client.hgetall,
        b"set": client.smembers,
        b"list": lambda key: client.lrange(key, 0, -1),
        b"zset": lambda key: client.zrange(key, 0, -1),
        b"stream": client.xrange,
        b"none": lambda key: b"",
    }
    return repr(read[client.type(key)](key)).encode()
