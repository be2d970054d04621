import socket
import ssl
import subprocess
from contextlib import closing
from http.client import HTTPSConnection
from urllib.parse import urlsplit

import pytest
from hosts import program

from depthgate.errors import InputError
from depthgate_daemon.config import MetricsConfig, parse
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.metrics import Metrics
from depthgate_daemon.supervision.monitoring import monitored


def test_metrics_beyond_loopback_need_tls_or_an_explicit_waiver():
    with pytest.raises(InputError, match="tls_cert"):
        parse(MetricsConfig, {"host": "0.0.0.0"})
    assert parse(MetricsConfig, {"host": "0.0.0.0", "allow_http": True}).tls_cert is None


def test_metrics_are_served_over_tls_past_a_silent_client(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    config = MetricsConfig(port=0, tls_cert=cert, tls_key=key)
    with pytest.raises(DaemonError, match=r"cert\.pem"), monitored(config, Metrics().registry, {}):
        pass
    request = "req -x509 -newkey ed25519 -nodes -subj /CN=gate -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([program("openssl"), *request.split(), "-out", cert, "-keyout", key], check=True)
    with monitored(config, Metrics().registry, {}) as url:
        address = "127.0.0.1", urlsplit(url).port
        secure = HTTPSConnection(*address, context=ssl.create_default_context(cafile=cert), timeout=8)
        with socket.create_connection(address), closing(secure):
            secure.request("GET", "/metrics")
            assert url.startswith("https://") and b"depthgate_gallery_up" in secure.getresponse().read()
