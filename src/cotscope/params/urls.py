"""Which machine an address names, and how that is reached."""

from ipaddress import ip_address
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass


def is_loopback(address: str) -> bool:
    host = urlsplit(address).hostname or ""
    try:
        return ip_address(host).is_loopback or ip_address(host).is_unspecified
    except ValueError:
        return host.removesuffix(".").rpartition(".")[2] == "localhost"


def origin_of(address: str) -> tuple[str, str | None, int | None]:
    """Its scheme, host and port. Every name of this machine is the same host."""
    parts = urlsplit(address)
    host = "localhost" if is_loopback(address) else parts.hostname
    return parts.scheme, host, parts.port or {"http": 80, "https": 443}.get(parts.scheme)


def proxy_for(address: str) -> str | None:
    """This machine is never reached through a proxy."""
    parts = urlsplit(address)
    return None if is_loopback(address) or proxy_bypass(parts.netloc) else getproxies().get(parts.scheme)
