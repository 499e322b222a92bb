"""Helpers for reaching Prefect and MLflow, on loopback or at an address that the user sets."""

import os
from urllib.parse import urlsplit

import httpx

from components.common.errors import RollforgeError

_UNREACHED = httpx.ConnectError, httpx.ConnectTimeout, httpx.InvalidURL


def bypass_proxy() -> None:
    """Makes this process and its children reach 127.0.0.1 without an HTTP proxy."""
    bypass = os.environ.get("no_proxy") or os.environ.get("NO_PROXY", "")
    if "127.0.0.1" not in bypass:
        os.environ["no_proxy"] = f"{bypass},127.0.0.1".lstrip(",")


def given_address(variable: str) -> str:
    """Returns the variable's URL, or "". Raises at once if its server is down, to avoid retries."""
    if (url := os.environ.get(variable, "")).startswith("http"):
        try:
            httpx.get(f"{without_login(url)}/health", timeout=15)
        except (httpx.TransportError, httpx.InvalidURL) as error:
            # Any answer is enough. The real client handles certificates and logins.
            if isinstance(error, _UNREACHED) and "SSL" not in str(error):
                raise RollforgeError(
                    f"{variable}={without_login(url)}: no server answers ({error}); start it, or "
                    "unset the variable to use the one under home"
                ) from error
    return url


def without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
