"""An HTTP server on loopback with the three Hub endpoints that a download uses."""

import hashlib
import json
import re
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

_ROUTE = re.compile(r"(?:/api/models)?/([^/]+/[^/]+)(?:/(revision|tree|resolve)/([^/]+)(?:/(.+))?)?")


def compute_sha1(data):
    return hashlib.sha1(data).hexdigest()


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.gated_repositories = {}, set()
        self.request_count, self.downloaded_files = 0, []

    def add_model(self, repository, directory, revision="main"):
        paths = (path for path in directory.rglob("*") if path.is_file())
        files = {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}
        commit_hash = compute_sha1(b"".join(files.values()))
        self.repositories.setdefault(repository, {}).update(
            dict.fromkeys((revision, commit_hash), (commit_hash, files))
        )


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.request_count += 1
        route = _ROUTE.fullmatch(urlsplit(self.path).path)
        if not route or route[1] not in hub.repositories:
            return self.send_reply(401, {"X-Error-Code": "RepoNotFound"})
        repository, endpoint, revision, name = (unquote(part or "") for part in route.groups())
        if (revision or "main") not in hub.repositories[repository]:
            return self.send_reply(404, {"X-Error-Code": "RevisionNotFound"})
        commit_hash, files = hub.repositories[repository][revision or "main"]
        if endpoint == "tree":
            entries = [
                {"type": "file", "path": path, "size": len(data), "oid": compute_sha1(data)}
                for path, data in files.items()
            ]
            return self.send_reply(200, {}, json.dumps(entries).encode())
        if endpoint != "resolve":
            return self.send_reply(200, {}, json.dumps({"id": repository, "sha": commit_hash}).encode())
        if repository in hub.gated_repositories:
            return self.send_reply(401, {"X-Error-Code": "GatedRepo"})
        if self.command == "GET":
            hub.downloaded_files.append(name)
        return self.send_reply(200, {"X-Repo-Commit": commit_hash, "ETag": compute_sha1(files[name])}, files[name])

    def do_HEAD(self):
        self.do_GET()

    def send_reply(self, status, headers, body=b""):
        self.send_response(status)
        for name, value in (headers | {"Content-Length": len(body)}).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass
