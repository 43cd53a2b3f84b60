import shutil
from uuid import uuid4

import pytest

from slipcli.files import locks
from tests.storage.servers import BUCKET, NO_SERVER, S3Server


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    pytest.importorskip("s3fs", reason="the s3 extra is not installed")
    if not shutil.which("weed"):
        pytest.skip(NO_SERVER)
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """The address of an empty folder, which this process and its children can reach."""
    import s3fs

    for name in ("AWS_PROFILE", "AWS_SESSION_TOKEN", "FSSPEC_S3_ENDPOINT_URL", "SLIP_CACHE"):
        monkeypatch.delenv(name, raising=False)
    for name, value in s3_server.environment.items():
        monkeypatch.setenv(name, value)
    s3fs.S3FileSystem.clear_instance_cache()
    return f"s3://{BUCKET}/{uuid4().hex[:8]}"


@pytest.fixture
def short_leases(monkeypatch):
    """In this process and its forks, a killed job's claim runs out in two seconds."""
    monkeypatch.setattr(locks, "RENEWAL_SECONDS", 0.2)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 2)
