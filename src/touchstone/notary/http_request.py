"""One HTTP request to a service that the user named."""

from http.client import HTTPException
from urllib.error import URLError
from urllib.parse import urlsplit
from urllib.request import HTTPRedirectHandler, Request, build_opener

from touchstone.contracts import limits
from touchstone.errors import TouchstoneError

_TIMEOUT_SECONDS = 30


class _NoRedirects(HTTPRedirectHandler):
    """urllib would drop the body, and contact a host that the user did not name."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def post(url: str, body: bytes, headers: dict[str, str], code: str) -> bytes:
    try:
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or "@" in parts.netloc:
            raise ValueError
        request = Request(url, body, headers | {"User-Agent": "touchstone"})
    except ValueError:
        # The address is not repeated, since it may hold a password.
        cause = "The service's address must start with http:// or https://, and hold no user or password."
        raise TouchstoneError.of(code, cause, "Correct the address.") from None
    try:
        with build_opener(_NoRedirects).open(request, timeout=_TIMEOUT_SECONDS) as response:
            answer: bytes = response.read(limits.PROOF_BYTES)
    except (OSError, HTTPException, ValueError) as error:
        cause = f"{parts.netloc} gave no timestamp: {error.reason if type(error) is URLError else error}."
        raise TouchstoneError.of(code, cause, "Check the address and the network, then try again.") from None
    return answer
