"""A loopback stand-in for S3 that gives the failures moto cannot."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def failure(status, code):
    return status, f"<Error><Code>{code}</Code><Message>No.</Message></Error>".encode(), 0


def success(body, *, cut=0):
    """The connection closes `cut` bytes before the end."""
    return 200, body, cut


@contextmanager
def scripted_s3(monkeypatch, *replies):
    """Gives each reply in turn, then repeats the last."""
    remaining = list(replies)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def reply(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, body, cut = remaining.pop(0) if len(remaining) > 1 else remaining[0]
            self.send_response(status)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("ETag", '"tag"')
            self.send_header("Connection", "close")
            self.end_headers()
            if self.command != "HEAD":
                self.wfile.write(body[: len(body) - cut])

        do_GET = do_HEAD = do_PUT = do_DELETE = reply

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{server.server_port}")
        try:
            yield
        finally:
            server.shutdown()
