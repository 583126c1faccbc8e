"""Where a tenant's own definitions may connect: the hosts that the operator has listed for it."""

import functools
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2
from msgspec import Struct

Address = IPv4Address | IPv6Address

MAX_LOOKUPS_AT_ONCE = 4
_USUAL_PORTS = {"http": 80, "ws": 80, "https": 443, "wss": 443}
_PATTERN = re.compile(r"(?:\[(?P<v6>[0-9a-f:.]+)\]|(?P<host>[^:\[\]]+))(?::(?P<port>[^:]*))?")
_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")
# The system's resolver takes 127.1, 0x7f.1 and 2130706433 for addresses.
_ENDS_IN_NUMBER = re.compile(r"(.*\.)?(\d+|0x[0-9a-f]*)")
_NAT64 = ip_network("64:ff9b::/96")
_IPV6_UNICAST = ip_network("2000::/3")
# Python calls these global. The second is where Azure serves a machine its own settings.
_NOT_PUBLIC = (ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32"))


class OutOfReach(Exception):
    """Nothing was sent, and trying again will not help. The tenant may read the message."""


class _Pattern(Struct, frozen=True):
    host: str | Address
    ports: Sequence[int]

    def matches(self, host: str | Address, port: int) -> bool:
        if port not in self.ports:
            return False
        if not isinstance(host, str):
            return host == self.host or (self.host == "*" and is_public(host))
        if isinstance(self.host, str) and self.host.startswith("*"):
            return host.endswith(self.host[1:])
        return host == self.host


class Reach:
    def __init__(self, hosts: Callable[[], Sequence[str]]) -> None:
        import trio  # Every command reads settings that name this class, and only a daemon makes one.

        self._hosts = hosts
        self._lookups = trio.Semaphore(MAX_LOOKUPS_AT_ONCE)

    def objection_to(self, url: str) -> str | None:
        """It looks no name up, so a connection may still be refused."""
        try:
            self.check(httpx2.URL(url))
        except httpx2.InvalidURL:
            return "it is not an address"
        except OutOfReach as refusal:
            return str(refusal)
        return None

    def check(self, url: httpx2.URL, addresses: Sequence[Address] = ()) -> None:
        """Raises `OutOfReach` unless the URL's host is listed now, and may be at those addresses."""
        if url.scheme not in _USUAL_PORTS:
            raise OutOfReach("only http:// and https:// addresses can be reached")
        try:
            host, port = _read_host(url.raw_host.decode()), port_of(url)
        except ValueError as error:
            raise OutOfReach(str(error)) from None
        patterns, place = list(map(_read_pattern, self._hosts())), url.netloc.decode()
        if not any(pattern.matches(host, port) for pattern in patterns):
            raise OutOfReach(f"{place} is not among the hosts that the operator allows this tenant")
        for address in addresses:
            if not (is_public(address) or any(pattern.matches(address, port) for pattern in patterns)):
                # Which address is not said: that would let a tenant map the operator's network.
                raise OutOfReach(f"{place} is at a private address that the operator has not listed")

    async def resolve(self, url: httpx2.URL) -> list[Address]:
        """The addresses to connect to, in place of the name. Raises `OutOfReach` or `OSError`."""
        self.check(url)
        host = _read_host(url.raw_host.decode())
        addresses = await self._look_up(url.raw_host) if isinstance(host, str) else [host]
        self.check(url, addresses)
        return addresses

    async def _look_up(self, name: bytes) -> list[Address]:
        """It keeps its place even when given up, since it holds one of the node's threads until it ends."""
        import trio

        send, answers = trio.open_memory_channel[list[Address] | OSError](1)

        async def ask() -> None:
            try:
                found = await trio.socket.getaddrinfo(name, None, type=trio.socket.SOCK_STREAM)
                send.send_nowait(list(dict.fromkeys(_read_address(str(place[0])) for *_, place in found)))
            except (OSError, ValueError) as error:
                send.send_nowait(OSError(str(error)))
            finally:
                self._lookups.release()

        await self._lookups.acquire()
        trio.lowlevel.spawn_system_task(ask)
        if isinstance(answer := await answers.receive(), OSError):
            raise answer
        return answer


def check_host_pattern(pattern: str) -> None:
    """Raises `ValueError`. With no port a pattern stands for 80 and 443, and with `:*` for any."""
    _read_pattern(pattern)


def port_of(url: httpx2.URL) -> int:
    return _USUAL_PORTS[url.scheme] if url.port is None else url.port


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        carried = IPv4Address(address.packed[-4:]) if address in _NAT64 else address.sixtofour
        return is_public(carried) if carried else address in _IPV6_UNICAST and address.is_global
    return address.is_global and not (address.is_multicast or any(address in net for net in _NOT_PUBLIC))


@functools.lru_cache(1024)
def _read_pattern(pattern: str) -> _Pattern:
    if "/" in pattern or not (parts := _PATTERN.fullmatch(pattern.lower())):
        raise ValueError(
            f"{pattern!r} is not a host such as api.acme.com, *.acme.com, 10.0.0.5:9000 or [::1]:9000"
        )
    host, ports = parts["v6"] or parts["host"], _read_ports(parts["port"])
    if host == "*":
        return _Pattern(host, ports)
    if not host.startswith("*."):
        return _Pattern(_read_address(host) if parts["v6"] else _read_host(host), ports)
    if not isinstance(domain := _read_host(host[2:]), str):
        raise ValueError(f"{pattern!r} has a * before an address. Only a name can have one")
    return _Pattern(f"*.{domain}", ports)


def _read_ports(port: str | None) -> Sequence[int]:
    if port is None:
        return (80, 443)
    if port == "*":
        return range(1, 2**16)
    if not (re.fullmatch("[0-9]{1,5}", port) and 0 < int(port) < 2**16):
        raise ValueError(f"{port!r} is not a port: give a number from 1 to 65535, or *")
    return (int(port),)


def _read_host(host: str) -> str | Address:
    with suppress(ValueError):
        return _read_address(host)
    name = host.removesuffix(".")
    if not _NAME.fullmatch(name):
        raise ValueError(f"{host!r} is not a host's name in ASCII, with * only as its first label")
    if _ENDS_IN_NUMBER.fullmatch(name):
        raise ValueError(f"{host!r} is neither a name nor an address in its usual form")
    return name


def _read_address(text: str) -> Address:
    address = ip_address(text)
    return (address.ipv4_mapped or address) if isinstance(address, IPv6Address) else address
