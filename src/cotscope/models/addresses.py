"""How an address is reached."""

from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.removesuffix(".").rpartition(".")[2] == "localhost"


def proxy_for(address: str) -> str | None:
    """This machine is never reached through a proxy."""
    parts = urlsplit(address)
    return None if is_loopback(address) or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
