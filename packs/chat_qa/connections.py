"""Connections to one server, kept open between requests. No redirect is followed, since the key would go too."""

import base64
import http.client
import select
import ssl
import urllib.request
from collections import deque
from urllib.parse import unquote, urlsplit

REPLY_BYTES = 16 << 20


class NoConnection(OSError):
    """Nothing was sent. The cause is in `__cause__`."""


class Connections:
    def __init__(self, url, timeout, certificates=None):
        self._url, self._timeout = urlsplit(url), timeout
        self._idle = deque()
        self._context = None
        if self._url.scheme == "https":
            self._context = ssl.create_default_context()
            if certificates:
                self._context.load_verify_locations(certificates)
        self._proxy = _proxy_for(self._url)
        self._proxy_headers = _login(self._proxy)

    def post(self, body, headers):
        """The reply's status, headers and text."""
        connection = self._take()
        target = self._url._replace(scheme="", netloc="").geturl()
        if self._proxy and not self._context:
            target, headers = self._url.geturl(), headers | self._proxy_headers
        try:
            connection.request("POST", target, body, headers)
            with connection.getresponse() as response:
                text = response.read(REPLY_BYTES).decode(errors="replace")
                reusable = response.isclosed() and not response.will_close
        except BaseException:
            connection.close()
            raise
        if reusable:
            self._idle.append(connection)
        else:
            connection.close()
        return response.status, response.headers, text

    def _take(self):
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return self._connect()
            # There is something to read from an idle connection only if the server has closed it.
            waiting = select.poll()
            waiting.register(connection.sock, select.POLLIN)
            if not waiting.poll(0):
                return connection
            connection.close()

    def _connect(self):
        server = self._url.hostname, self._url.port or (443 if self._context else 80)
        first = (self._proxy.hostname, self._proxy.port or 80) if self._proxy else server
        if self._context:
            connection = http.client.HTTPSConnection(*first, timeout=self._timeout, context=self._context)
            if self._proxy:
                connection.set_tunnel(*server, self._proxy_headers)
        else:
            connection = http.client.HTTPConnection(*first, timeout=self._timeout)
        try:
            connection.connect()
        except OSError as error:
            connection.close()
            raise NoConnection(str(error)) from error
        return connection


def _proxy_for(url):
    """From HTTPS_PROXY or HTTP_PROXY, which the harness sets."""
    proxy = urllib.request.getproxies().get(url.scheme)
    if not proxy or urllib.request.proxy_bypass(url.netloc):
        return None
    return urlsplit(proxy if "://" in proxy else f"http://{proxy}")


def _login(proxy):
    if not proxy or proxy.username is None:
        return {}
    login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return {"Proxy-Authorization": f"Basic {base64.b64encode(login.encode()).decode()}"}
