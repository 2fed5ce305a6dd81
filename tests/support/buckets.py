"""A mock of S3 on loopback."""

import contextlib
import logging
import os
import socket
import threading
import urllib.parse
import uuid

import boto3
import s3fs
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import make_server


class Bucket:
    """`intercept(environ, start)` may answer a request in the mock's place. `requests` lists them all."""

    def __init__(self):
        self.app, self.name = create_backend_app("s3"), uuid.uuid4().hex
        self.intercept, self.requests = None, []

    def __call__(self, environ, start):
        self.requests.append((environ["REQUEST_METHOD"], environ["PATH_INFO"].removeprefix(f"/{self.name}")))
        answer = self.intercept and self.intercept(environ, start)
        return self.app(environ, start) if answer is None else answer

    def put(self, key, body):
        """As another program would."""
        self.client.put_object(Bucket=self.name, Key=key, Body=body)

    def url(self, key):
        return f"s3://{self.name}/{key}"

    def refuse_listing(self, word, status, code):
        """Of each prefix that has this word."""

        def intercept(environ, start):
            prefix = urllib.parse.parse_qs(environ["QUERY_STRING"], True).get("prefix")
            if prefix is None or word not in prefix[0]:
                return None
            body = f"<Error><Code>{code}</Code><Message>{code}</Message></Error>".encode()
            start(
                f"{status} {code}", [("Content-Type", "application/xml"), ("Content-Length", str(len(body)))]
            )
            return [body]

        self.intercept = intercept

    def replace_after_each_get(self, key, bodies):
        """The GET itself still gives the earlier version."""

        def intercept(environ, start):
            if environ["REQUEST_METHOD"] != "GET" or not environ["PATH_INFO"].endswith(key):
                return None
            with turn:
                answer = list(self.app(environ, start))
                if body := next(bodies, None):
                    self.put(key, body)
            return answer

        self.intercept, turn = intercept, threading.Lock()


def _options(port):
    return {"key": "dummy", "secret": "dummy", "endpoint_url": f"http://127.0.0.1:{port}"}


@contextlib.contextmanager
def mock_bucket(monkeypatch):
    """A Bucket, with the `options` that reach it and the `unreachable` ones of a closed port."""
    for name, value in {
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }.items():
        monkeypatch.setenv(name, value)
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    monkeypatch.setattr(s3fs.S3FileSystem, "retries", 1)
    logging.getLogger("werkzeug").setLevel(logging.CRITICAL)
    server = make_server("127.0.0.1", 0, bucket := Bucket(), threaded=True)
    thread = threading.Thread(target=server.serve_forever, args=(0.02,))
    thread.start()
    try:
        with socket.socket() as closed:
            closed.bind(("127.0.0.1", 0))  # so the port is ours, and nothing listens on it
            bucket.options, bucket.unreachable = (
                _options(server.server_port),
                _options(closed.getsockname()[1]),
            )
            keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
            bucket.client = boto3.client("s3", endpoint_url=bucket.options["endpoint_url"], **keys)
            bucket.client.create_bucket(Bucket=bucket.name)
            yield bucket
    finally:
        server.shutdown()
        thread.join()
        server.server_close()
