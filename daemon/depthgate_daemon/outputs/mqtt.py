"""MQTT 5, with an availability topic and, if asked, Home Assistant's discovery."""

import json
import math
import ssl
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client, MQTTv5
from paho.mqtt.enums import CallbackAPIVersion
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties

from depthgate_daemon.config import MqttConfig
from depthgate_daemon.errors import DaemonError
from depthgate_daemon.expiry import seconds_left
from depthgate_daemon.outputs.delivery import Rejected, read_secret
from depthgate_daemon.outputs.home_assistant import retained_messages
from depthgate_daemon.records import Record

TIMEOUT_S, KEEPALIVE_S, RECONNECT_S = 2.0, 5, 1.0
REFUSAL_STANDS_S = 600.0
"""A topic that the broker refused counts as trouble until it takes a message, or for this long."""
QUOTA_EXCEEDED = 151


class Mqtt:
    """Each connection has a client of its own, since one that reconnects would send an expired decision as live."""

    def __init__(self, config: MqttConfig, sensors_up: Callable[[], Mapping[str, bool]] = dict) -> None:
        self._sensors_up = sensors_up
        self._config, self._topic = config, config.topic.rstrip("/")
        self._status = f"{self._topic}/status"
        self._password = read_secret(config.password_file) if config.password_file else None
        self._tls = ssl.create_default_context(cafile=config.ca_file) if config.encrypted else None
        self._port = config.port or (8883 if config.encrypted else 1883)
        self._place = f"{config.host} port {self._port}, {'with' if config.encrypted else 'without'} TLS"
        self._connection_refusal: str | None = None
        self._refusals: dict[str, tuple[str, float]] = {}
        """By topic: why, and when."""
        self._connect()

    def probe(self) -> bool:
        self._require_connection()
        if (answer := self._answers.pop(self._status_id, None)) is not None:
            self._note(self._status, answer)
        if self._status in self._refusals:
            self._publish(self._status, "online", retain=True)
        self._announce()
        for refusal, at_s in self._refusals.values():
            if time.monotonic() - at_s < REFUSAL_STANDS_S:
                raise DaemonError(refusal)
        return True

    def send(self, record: Record) -> None:
        self._require_connection()
        self._announce(again=False)  # or Home Assistant would take a sensor that has just come up to be unavailable
        properties = Properties(PacketTypes.PUBLISH)
        if record["type"] == "decision":
            properties.MessageExpiryInterval = max(1, math.floor(seconds_left(record)))
        self._publish(f"{self._topic}/{record['source']}/{record['type']}", json.dumps(record), properties=properties)

    def close(self) -> None:
        if self._client.is_connected():
            with suppress(DaemonError, RuntimeError):
                self._publish(self._status, "offline", retain=True)
        self._client.disconnect()
        self._client.loop_stop()

    def _announce(self, *, again: bool = True) -> None:
        """The retained messages that this connection has not sent as they are now; `again`, also the refused ones."""
        if not self._config.home_assistant:
            return
        prefix = self._config.discovery_prefix.rstrip("/")
        for topic, payload in retained_messages(prefix, self._topic, self._sensors_up()).items():
            if self._announced.get(topic) != payload or (again and topic in self._refusals):
                with suppress(Rejected):  # it is noted as trouble, and must not cost a decision
                    self._publish(topic, payload, retain=True)
                self._announced[topic] = payload

    def _publish(self, topic: str, payload: str, **options: Any) -> None:
        """With QoS 1, the least at which a broker says that it refuses a message."""
        sent = self._client.publish(topic, payload, qos=1, **options)
        sent.wait_for_publish(TIMEOUT_S)
        if not sent.is_published():
            raise DaemonError(f"the broker at {self._place} takes nothing")
        self._note(topic, answer := self._answers.pop(sent.mid))
        if answer.is_failure:
            raise (DaemonError if answer.value == QUOTA_EXCEEDED else Rejected)(self._refusals[topic][0])

    def _note(self, topic: str, answer: Any) -> None:
        if answer.is_failure:
            self._refusals[topic] = f"the broker refused a message to {topic}: {answer}", time.monotonic()
        else:
            self._refusals.pop(topic, None)

    def _require_connection(self) -> None:
        if self._lost and time.monotonic() - self._begun_s >= RECONNECT_S:
            self._client.loop_stop()
            self._connect()
        if not self._client.is_connected():
            raise DaemonError(self._connection_refusal or f"there is no connection to {self._place}")

    def _connect(self) -> None:
        self._lost, self._begun_s, self._status_id = False, time.monotonic(), 0
        self._announced: dict[str, str] = {}
        self._answers: dict[int, Any] = {}
        """PUBACK reason codes, by message id."""
        self._client = client = Client(CallbackAPIVersion.VERSION2, protocol=MQTTv5, reconnect_on_failure=False)
        if self._config.username:
            client.username_pw_set(self._config.username, self._password)
        if self._tls is not None:
            client.tls_set_context(self._tls)
        client.will_set(self._status, "offline", qos=1, retain=True)
        client.on_connect, client.on_publish = self._connected, self._answered
        client.on_disconnect = client.on_connect_fail = self._disconnected
        client.connect_timeout = TIMEOUT_S
        client.connect_async(self._config.host, self._port, KEEPALIVE_S)
        client.loop_start()

    def _connected(self, client: Client, _data: Any, _flags: Any, reason: Any, _properties: Any) -> None:
        self._connection_refusal = f"the broker refused the connection: {reason}" if reason.is_failure else None
        if self._connection_refusal is None:
            self._status_id = client.publish(self._status, "online", qos=1, retain=True).mid

    def _answered(self, _client: Client, _data: Any, message_id: int, reason: Any, _properties: Any) -> None:
        self._answers[message_id] = reason

    def _disconnected(self, client: Client, *_: Any) -> None:
        self._lost |= client is self._client
