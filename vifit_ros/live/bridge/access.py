"""Where the bridge listens, the token that it asks for there, and the URLs that say both."""

import os
import re
import secrets
import socket
from ipaddress import ip_address
from pathlib import Path

import psutil

from reckoning_common.errors import ReckoningError
from vifit_ros.live.bridge.config import BridgeConfig

# It is typed on a phone: no capitals, and no l, o, 0 or 1. Sixteen of these hold 80 bits.
TOKEN_LETTERS, TOKEN_LENGTH = "abcdefghijkmnpqrstuvwxyz23456789", 16


def listen(config: BridgeConfig) -> socket.socket:
    """Open the port, or say why not."""
    family = socket.AF_INET6 if ":" in config.address else socket.AF_INET
    try:
        host = "127.0.0.1" if config.address in ("", "localhost") else ip_address(config.address)
        return socket.create_server((str(host), config.port), family=family)
    except ValueError:
        raise ReckoningError(
            f"address {config.address!r} is no IP address, such as 0.0.0.0"
        ) from None
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise ReckoningError(
            f"cannot listen on {config.address}, port {config.port}: {cause}"
        ) from None


def token_for(listener: socket.socket, token_file: str) -> str:
    """Return the token that requests must carry; empty if they need none."""
    new = "".join(secrets.choice(TOKEN_LETTERS) for _ in range(TOKEN_LENGTH))
    if not token_file:
        return "" if ip_address(listener.getsockname()[0]).is_loopback else new
    path = Path(token_file).expanduser()
    try:
        if not path.exists():
            path.touch(mode=0o600, exist_ok=False)
            path.write_text(f"{new}\n")
        kept = path.read_text("utf-8-sig", "replace").strip()
    except OSError as error:
        raise ReckoningError(f"token_file {path}: {error.strerror}") from None
    if not re.fullmatch(rf"[\w-]{{{TOKEN_LENGTH},256}}", kept, re.ASCII):
        raise ReckoningError(
            f"token_file {path} must hold {TOKEN_LENGTH} or more letters and digits; "
            "name a file that does not exist, and one is made"
        )
    return kept


def urls(listener: socket.socket, token: str) -> list[str]:
    """Return what to enter in the app, for each address at which a phone may reach the port."""
    host, port = listener.getsockname()[:2]
    hosts = [ip_address(host)]
    if hosts[0].is_unspecified:
        cards = psutil.net_if_addrs().values()
        own = [ip_address(a.address) for card in cards for a in card if a.family == listener.family]
        hosts = [each for each in own if not (each.is_loopback or each.is_link_local)] or own
    names = [f"[{each}]" if each.version == 6 else each for each in hosts]
    return [f"http://{name}:{port}/data{f'?token={token}' if token else ''}" for name in names]
