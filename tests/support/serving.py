"""An HTTP server on loopback."""

import contextlib
import http.server
import threading


class _Server(http.server.ThreadingHTTPServer):
    request_queue_size = 64  # for clients that connect all at once


@contextlib.contextmanager
def serving(handler):
    """Gives the server's URL, with no slash at its end."""
    with _Server(("127.0.0.1", 0), handler) as server:
        thread = threading.Thread(target=server.serve_forever, args=(0.02,))
        thread.start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
            thread.join()
