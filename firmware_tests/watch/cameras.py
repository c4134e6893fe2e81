"""Web cameras on the loopback address, written byte by byte, so that they can be as sloppy as real ones."""

import contextlib
import http.client
import io
import socketserver
import threading
import time

from PIL import Image

from benchmarks.servers import HOST


def until(kind, news):
    deadline = time.monotonic() + 60
    for item in news:
        if isinstance(item, kind):
            return item
        assert time.monotonic() < deadline
    raise AssertionError("the source ended")


def brightness(frame):
    return round(frame.rgb().mean())


def encoded(level=99, size=(64, 48), kind="JPEG", **options):
    buffer = io.BytesIO()
    Image.new("RGB", size, (level,) * 3).save(buffer, kind, quality=100, **options)
    return buffer.getvalue()


def reply(content=b"", *headers, status=200):
    lines = [f"HTTP/1.1 {status} Whatever", *headers, f"Content-Length: {len(content)}", "", ""]
    return "\r\n".join(lines).encode() + content


@contextlib.contextmanager
def serving(handler, tls=None):
    with socketserver.ThreadingTCPServer((HOST, 0), handler) as server:
        server.daemon_threads, server.handle_error = True, lambda *_: None
        server.place = f"{HOST}:{server.server_address[1]}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextlib.contextmanager
def web_camera(answer, tls=None):
    """`answer(path, headers)` gives bytes, or yields them bit by bit. `.asked` lists what it was called with."""
    asked = []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            request = self.rfile.readline().split()[1].decode(), http.client.parse_headers(self.rfile)
            asked.append(request)
            content = answer(*request)
            for part in [content] if isinstance(content, bytes) else content:
                self.wfile.write(part)

    with serving(Handler, tls) as server:
        server.asked = asked
        yield server
