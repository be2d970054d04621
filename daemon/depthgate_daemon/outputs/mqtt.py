"""MQTT 5, with an availability topic."""

import json
import math
import ssl
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from depthgate_daemon.config import MqttConfig
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.outputs.delivery import read_secret
from depthgate_daemon.records import Record

TIMEOUT_S, KEEPALIVE_S = 2.0, 5


class Mqtt:
    def __init__(self, config: MqttConfig) -> None:
        self._topic = config.topic.rstrip("/")
        self._status = f"{self._topic}/status"
        self._refusal: str | None = None
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5)
        if config.username:
            client.username_pw_set(config.username, read_secret(config.password_file) if config.password_file else None)
        if config.encrypted:
            client.tls_set_context(ssl.create_default_context(cafile=config.ca_file))
        port = config.port or (8883 if config.encrypted else 1883)
        self._place = f"{config.host} port {port}, {'with' if config.encrypted else 'without'} TLS"
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.on_connect = self._connected
        client.reconnect_delay_set(1, 4)
        client.connect_timeout = TIMEOUT_S
        client.connect_async(config.host, port, KEEPALIVE_S)
        client.loop_start()

    def probe(self) -> bool:
        if not self._client.is_connected():
            raise DaemonError(self._refusal or f"there is no connection to {self._place}")
        return True

    def send(self, record: Record) -> None:
        self.probe()
        topic, properties = f"{self._topic}/{record['source']}/{record['type']}", Properties(PacketTypes.PUBLISH)
        # At higher qualities the client or the broker would send a live decision again later, when it is stale.
        if live := record["type"] == "decision":
            left = datetime.fromisoformat(record["expires"]) - datetime.now(UTC)
            properties.MessageExpiryInterval = max(1, math.floor(left.total_seconds()))
        sent = self._client.publish(topic, json.dumps(record), qos=0 if live else 1, properties=properties)
        sent.wait_for_publish(TIMEOUT_S)
        if live and not sent.is_published():
            raise DaemonError(f"the broker at {self._place} takes nothing")

    def close(self) -> None:
        if self._client.is_connected():
            with suppress(RuntimeError):
                self._client.publish(self._status, "offline", qos=1, retain=True).wait_for_publish(TIMEOUT_S)
        self._client.disconnect()
        self._client.loop_stop()

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self._refusal = f"the broker refused the connection: {reason}" if reason.is_failure else None
        if self._refusal is None:
            client.publish(self._status, "online", qos=1, retain=True)
