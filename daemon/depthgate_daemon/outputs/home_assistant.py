"""Home Assistant's MQTT discovery: each sensor is a device, whose decisions and alerts are events."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.metadata import version
from typing import Any, get_args

from depthgate.results import Outcome
from depthgate_daemon.records import AlertKind

DECISION_ATTRIBUTES = ("id", "person", "reference", "claimed", "reason", "hint", "follower", "replayed")
"""Without the credential, since Home Assistant keeps its events and shows them to every user."""


def retained_messages(prefix: str, topic: str, sensors_up: Mapping[str, bool]) -> dict[str, str]:
    """By topic. All sensors' availability is one message, so that a retired sensor cannot stay `online`."""
    states = {name: "online" if up else "offline" for name, up in sorted(sensors_up.items())}
    messages = {f"{topic}/sensors": json.dumps(states)}
    for name in states:
        messages |= _discovery(prefix, topic, name)
    return messages


@cache
def _discovery(prefix: str, topic: str, sensor: str) -> dict[str, str]:
    node = f"depthgate_{hashlib.sha256(f'{topic}/{sensor}'.encode()).hexdigest()[:16]}"  # an id must be plain ASCII
    state = f"{{{{ value_json.get('{sensor}', 'offline') }}}}"  # a sensor's name has no quote, brace or backslash
    daemon_up, sensor_up = {"topic": f"{topic}/status"}, {"topic": f"{topic}/sensors", "value_template": state}
    entities: dict[tuple[str, str], dict[str, Any]] = {
        ("event", "decision"): {
            "state_topic": f"{topic}/{sensor}/decision",
            "event_types": list(Outcome),
            "value_template": _event_template("outcome", DECISION_ATTRIBUTES),
            "availability": [daemon_up, sensor_up],
            "icon": "mdi:face-recognition",
        },
        ("event", "alert"): {  # available while the sensor is down, since `camera_fault` says why
            "state_topic": f"{topic}/{sensor}/alert",
            "event_types": get_args(AlertKind),
            "value_template": _event_template("alert", ("id", "time", "reason")),
            "availability": [daemon_up],
            "icon": "mdi:alert",
        },
        ("binary_sensor", "camera"): {
            "state_topic": sensor_up["topic"],
            "value_template": state,
            "payload_on": "online",
            "payload_off": "offline",
            "device_class": "connectivity",
            "entity_category": "diagnostic",
            "availability": [daemon_up],
        },
    }
    shared = {
        "availability_mode": "all",
        "device": {"identifiers": [node], "name": sensor, "manufacturer": "depthgate", "model": "Depth sensor"},
        "origin": {"name": "depthgate", "sw_version": version("depthgate")},
    }
    return {
        f"{prefix}/{platform}/{node}/{key}/config": json.dumps(
            {"name": key.capitalize(), "unique_id": f"{node}_{key}", **entity, **shared}
        )
        for (platform, key), entity in entities.items()
    }


def _event_template(kind: str, attributes: Iterable[str]) -> str:
    fields = "".join(f", '{key}': value_json['{key}']" for key in attributes)
    return f"{{{{ {{'event_type': value_json['{kind}']{fields}}} | tojson }}}}"
