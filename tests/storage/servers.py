"""Real servers on loopback: SeaweedFS for S3, and a relay that delays and counts what passes through it."""

import asyncio
import json
import multiprocessing
import random
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

HOST = "127.0.0.1"
KEY, SECRET = "slip-test-key", "slip-test-secret"
BUCKET = "slip"
BELOW_EPHEMERAL_PORTS = range(20_000, 32_768)
NO_SERVER = "SeaweedFS's `weed` is not on the PATH; conda-forge has it as seaweedfs"


def free_ports(count):
    """None that the system may give to another socket before the server binds it, or while the server is down."""
    ports = []
    for port in random.SystemRandom().sample(BELOW_EPHEMERAL_PORTS, len(BELOW_EPHEMERAL_PORTS)):
        with suppress(OSError), socket.create_server((HOST, port)):
            ports.append(port)
        if len(ports) == count:
            return ports
    raise RuntimeError(f"There are not {count} free ports in {BELOW_EPHEMERAL_PORTS}.")


def environment(port):
    """With these, the libraries look nowhere else for a server or for credentials."""
    return {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port}",
        "AWS_ENDPOINT_URL_S3": f"http://{HOST}:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": "/dev/null",
        "AWS_SHARED_CREDENTIALS_FILE": "/dev/null",
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }


class S3Server:
    """It keeps its ports and its objects when it is stopped and started again."""

    def __init__(self, folder):
        self.folder = folder
        parts = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        self._ports = dict(zip(parts, free_ports(len(parts)), strict=True))
        self.port = self._ports["s3.port"]
        self.environment = environment(self.port)
        user = {"name": "test", "credentials": [{"accessKey": KEY, "secretKey": SECRET}], "actions": ["Admin"]}
        (folder / "s3.json").write_text(json.dumps({"identities": [user]}))

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        options = self._ports | {
            "dir": self.folder,
            "ip": HOST,
            "ip.bind": HOST,
            "master.telemetry": "false",
            "master.peers": "none",
            "master.volumeSizeLimitMB": 1024,
            "volume.max": 32,
            "volume.minFreeSpace": "100MiB",
            "s3": "true",
            "s3.config": self.folder / "s3.json",
            "s3.port.iceberg": 0,
        }
        command = ["weed", f"-logdir={self.folder}", "server", *(f"-{key}={value}" for key, value in options.items())]
        with (self.folder / "output.txt").open("ab") as log:
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        try:
            self._wait_until_writable()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self._process.kill()
        self._process.wait()
        for port in self._ports.values():
            for leftover in Path("/tmp").glob(f"seaweedfs-*-{port}.sock"):
                leftover.unlink()

    def client(self):
        """botocore's own, which shares no code with slip."""
        import botocore.config
        import botocore.session

        config = botocore.config.Config(retries={"max_attempts": 0}, signature_version="s3v4", proxies={})
        endpoint = self.environment["AWS_ENDPOINT_URL"]
        login = {"aws_access_key_id": KEY, "aws_secret_access_key": SECRET}
        return botocore.session.Session().create_client(
            "s3", "us-east-1", endpoint_url=endpoint, config=config, **login
        )

    def objects(self, address):
        """The content of every object below an s3:// address, by its name there."""
        client, prefix = self.client(), str(address).removeprefix(f"s3://{BUCKET}/") + "/"
        keys = [entry["Key"] for entry in client.list_objects_v2(Bucket=BUCKET, Prefix=prefix).get("Contents", [])]
        return {key.removeprefix(prefix): client.get_object(Bucket=BUCKET, Key=key)["Body"].read() for key in keys}

    def _wait_until_writable(self):
        from botocore.exceptions import BotoCoreError, ClientError

        client, deadline = self.client(), time.monotonic() + 120
        while self._process.poll() is None and time.monotonic() < deadline:
            with suppress(BotoCoreError, ClientError):
                if not client.list_buckets()["Buckets"]:
                    client.create_bucket(Bucket=BUCKET)
                client.put_object(Bucket=BUCKET, Key="ready", Body=b"yes")
                return
            time.sleep(0.2)
        raise RuntimeError(f"SeaweedFS did not start:\n{(self.folder / 'output.txt').read_text()[-3000:]}")


@contextmanager
def relay(port, delay=0.0):
    """Yields its own port, and a shared count of the bytes that the server has sent through it."""
    context = multiprocessing.get_context("spawn")
    sent = context.Value("q", 0, lock=False)
    with socket.create_server((HOST, 0), backlog=256) as listener:
        process = context.Process(target=_relay, args=(listener, port, delay, sent), daemon=True)
        process.start()
        try:
            yield listener.getsockname()[1], sent
        finally:
            process.kill()
            process.join()


def _relay(listener, port, delay, sent):
    async def connect(from_client, to_client):
        from_server, to_server = await asyncio.open_connection(HOST, port, limit=2**20)
        await asyncio.gather(copy(from_client, to_server, True), copy(from_server, to_client, False))

    async def copy(reader, writer, is_request):
        with suppress(ConnectionError):
            while data := await reader.read(2**20):
                if is_request and b" HTTP/1.1\r\n" in data:
                    await asyncio.sleep(delay)
                sent.value += 0 if is_request else len(data)
                writer.write(data)
                await writer.drain()
        writer.close()

    async def serve():
        await (await asyncio.start_server(connect, sock=listener, backlog=256)).serve_forever()

    asyncio.run(serve())
