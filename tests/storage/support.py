"""Reads an archive independently of the product, and plays an S3 server on loopback."""

import io
import re
import threading
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import duckdb


def archived(folder, columns="id"):
    """Every row of every file, in order of id."""
    if not list(folder.glob("*/*.parquet")):
        return []
    files = f"read_parquet('{folder}/*/*.parquet', hive_partitioning = true)"
    with duckdb.connect() as connection:
        rows = connection.execute(f"SELECT {columns} FROM {files} ORDER BY id").fetchall()
    return [row[0] if len(row) == 1 else row for row in rows]


class S3:
    """One bucket, "logs", whose objects are the files in a folder."""

    def __init__(self, folder):
        self.folder = folder
        self.refusing = False
        self.keeps = None  # how many bytes of an upload, for a server that loses the rest
        self.signatures = []
        self.parts = {}
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.s3 = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()


def _modified(path):
    return datetime.fromtimestamp(path.stat().st_mtime, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def _unchunked(stream):
    body = b""
    while size := int(stream.readline().partition(b";")[0], 16):
        body += stream.read(size + 2)[:-2]
    while stream.readline().strip():  # trailers
        pass
    return body


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def _serve(self):
        s3, url, body = self.server.s3, urlsplit(self.path), self._body()
        query = {k: v[0] for k, v in parse_qs(url.query, keep_blank_values=True).items()}
        path = s3.folder / unquote(url.path).removeprefix("/logs").lstrip("/")
        s3.signatures.append(self.headers["Authorization"])
        if s3.refusing:  # real servers quote the access key, too
            said = f"<Code>AccessDenied</Code><Message>Not {s3.signatures[-1]}</Message>"
            return self._reply(403, f"<Error>{said}</Error>".encode())
        if "list-type" in query:
            return self._list(s3.folder, query["prefix"])
        if source := self.headers.get("x-amz-copy-source"):
            return self._copy(s3.folder / unquote(source).lstrip("/").removeprefix("logs/"), path)
        if self.command in ("PUT", "POST"):
            return self._upload(s3, path, query, body)
        if not path.is_file():
            return self._reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        if self.command == "DELETE":
            path.unlink()
            return self._reply(204)
        if wanted := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", "")):
            return self._reply(206, path.read_bytes()[int(wanted[1]) : int(wanted[2]) + 1])
        return self._reply(200, path.read_bytes())

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = _serve

    def _upload(self, s3, path, query, body):
        if "uploads" in query:
            s3.parts[path] = []
            return self._reply(200, b"<Result><UploadId>1</UploadId></Result>")
        if "partNumber" in query:
            s3.parts[path].append(body)
            return self._reply(200)
        if not self.path.endswith("/"):  # that is a folder's marker
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"".join(s3.parts.pop(path, [body]))[: s3.keeps])
        return self._reply(200, b"<CompleteMultipartUploadResult/>" if query else b"")

    def _copy(self, source, path):
        if not source.is_file():
            return self._reply(404, b"<Error><Code>NoSuchKey</Code></Error>")
        path.write_bytes(source.read_bytes())
        return self._reply(200, b"<CopyObjectResult/>")

    def _list(self, folder, prefix):
        entries = "".join(
            f"<Contents><Key>{path.relative_to(folder)}</Key><Size>{path.stat().st_size}</Size>"
            f"<LastModified>{_modified(path)}</LastModified></Contents>"
            for path in sorted((folder / prefix).rglob("*"))
            if path.is_file()
        )
        self._reply(200, f"<ListBucketResult>{entries}</ListBucketResult>".encode())

    def _body(self):
        if self.headers.get("Transfer-Encoding") == "chunked":
            body = _unchunked(self.rfile)
        else:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        is_wrapped = "aws-chunked" in self.headers.get("Content-Encoding", "")
        return _unchunked(io.BytesIO(body)) if is_wrapped else body

    def _reply(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        self.send_header("ETag", '"1"')
        self.send_header("Connection", "close")
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_):
        pass
