"""The one tool of every agent here. Its side effect is a request to a server that the test plays."""

from urllib.request import ProxyHandler, build_opener


def refund(bank: str) -> str:
    """Has the bank at this address refund the order."""
    with build_opener(ProxyHandler({})).open(bank, b"{}") as response:
        return response.read().decode()
