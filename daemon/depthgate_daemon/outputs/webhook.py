"""Signed HTTP posts."""

import hmac
import json
import ssl
import time

import httpx

from depthgate.errors import InputError
from depthgate_daemon.config import WebhookConfig
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.outputs.delivery import Rejected, read_secret
from depthgate_daemon.records import Record

TIMEOUT_S = 2.0
SHORTEST_SECRET = 16
NEVER_TAKEN = (400, 409, 413, 415, 422)


class Webhook:
    def __init__(self, config: WebhookConfig) -> None:
        self._url, self._secret = str(config.url), read_secret(config.secret_file).encode()
        if len(self._secret) < SHORTEST_SECRET:
            raise InputError(f"{config.secret_file}: a webhook's secret has at least {SHORTEST_SECRET} characters")
        trusted = ssl.create_default_context(cafile=config.ca_file)
        self._client = httpx.Client(timeout=TIMEOUT_S, verify=trusted, trust_env=False)

    def probe(self) -> bool:
        return False

    def send(self, record: Record) -> None:
        body, sent = json.dumps(record).encode(), str(int(time.time()))
        signature = hmac.digest(self._secret, f"{sent}.".encode() + body, "sha256").hex()
        headers = {
            "Content-Type": "application/json",
            "Depthgate-Timestamp": sent,
            "Depthgate-Signature": f"sha256={signature}",
        }
        with self._client.stream("POST", self._url, content=body, headers=headers) as response:
            if not response.is_success:
                error = Rejected if response.status_code in NEVER_TAKEN else DaemonError
                raise error(f"it answered with status {response.status_code}")

    def close(self) -> None:
        self._client.close()
