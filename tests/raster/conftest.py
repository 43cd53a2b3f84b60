from threading import Thread

import pytest

from tests.raster.serving import Server


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `tmp_path` on loopback."""
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "2")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with Server(tmp_path) as running:
        Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()
