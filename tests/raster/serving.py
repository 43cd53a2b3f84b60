"""A web server that serves byte ranges, and counts what it is asked for."""

from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Server(ThreadingHTTPServer):
    request_queue_size = 32

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.requests, self.sent, self.refuses = folder, [], 0, False
        self.url = f"http://127.0.0.1:{self.server_port}"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests.append(self.path)
        path = server.folder / self.path.partition("?")[0].lstrip("/")
        if server.refuses or not path.is_file():
            return self.send_error(403 if server.refuses else 404)
        status = path.stat()
        first, _, last = self.headers.get("Range", "bytes=0-").removeprefix("bytes=").partition("-")
        start, end = int(first), min(int(last or status.st_size) + 1, status.st_size)
        self.send_response(206 if "Range" in self.headers else 200)
        self.send_header("Content-Length", end - start)
        self.send_header("Content-Range", f"bytes {start}-{end - 1}/{status.st_size}")
        self.send_header("ETag", f'"{status.st_mtime_ns}"')
        self.end_headers()
        if self.command == "GET":
            with path.open("rb") as file:
                file.seek(start)
                server.sent += end - start
                self.wfile.write(file.read(end - start))
        return None

    do_HEAD = do_GET

    def log_message(self, *_):
        pass
