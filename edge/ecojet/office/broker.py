"""Results and status to an MQTT broker."""

import json
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from ecojet.station.causes import Cause, Part
from ecojet.station.config import MqttConfig

PORT, TLS_PORT = 1883, 8883
MAX_QUEUED, MAX_IN_FLIGHT = 10_000, 200
KEEPALIVE_S, STATUS_S, LONGEST_RETRY_S, GOODBYE_S = 5, 1.0, 5, 2.0
AT_LEAST_ONCE = 1  # the library's queue is bounded only for this


class Broker:
    def __init__(self, config: MqttConfig, station: str, run_key: str, tell: Callable[..., None]) -> None:
        self._topic, self._run_key, self._tell = f"{config.topic.rstrip('/')}/{station}", run_key, tell
        self._status: dict[str, Any] = {"name": station}
        self._status_due = 0.0
        port = config.port or (TLS_PORT if config.tls else PORT)
        self._address = f"{config.host}:{port}"
        client = self._client = Client(CallbackAPIVersion.VERSION2, f"ecojet-{run_key}")
        client.max_queued_messages_set(MAX_QUEUED)
        client.max_inflight_messages_set(MAX_IN_FLIGHT)
        client.reconnect_delay_set(1, LONGEST_RETRY_S)
        client.will_set(
            f"{self._topic}/status", json.dumps({"name": station, "state": "lost"}), AT_LEAST_ONCE, retain=True
        )
        if config.username:
            client.username_pw_set(config.username, config.password)
        if config.tls:
            client.tls_set(str(config.ca_file) if config.ca_file else None)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._show(
            reason if reason.is_failure else None
        )
        client.on_connect_fail = lambda *_: self._show("it cannot be reached")
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._lost(reason)
        self._trouble: object = None
        client.connect_async(config.host, port, KEEPALIVE_S)
        client.loop_start()

    def result(self, part: Part, shadow: bool) -> None:
        facts = part._asdict() | {"run": self._run_key, "cause": part.cause.key, "passed": part.cause == Cause.PASSED}
        self._client.publish(f"{self._topic}/result", json.dumps(facts | {"shadow": shadow}), AT_LEAST_ONCE)

    def status(self, status: dict[str, Any]) -> None:
        changed, self._status = status["state"] != self._status.get("state"), status
        if self._client.is_connected() and (changed or time.monotonic() >= self._status_due):
            self._status_due = time.monotonic() + STATUS_S
            self._publish_status()

    def close(self) -> None:
        """After a crash it says nothing, so that the broker sends the last will."""
        if self._status.get("state") == "stopped" and self._client.is_connected():
            with suppress(ValueError, RuntimeError):  # the queue is full, or the broker has just gone
                self._publish_status().wait_for_publish(GOODBYE_S)
                self._client.disconnect()
                self._client.loop_stop()

    def _publish_status(self) -> Any:
        return self._client.publish(f"{self._topic}/status", json.dumps(self._status), AT_LEAST_ONCE, retain=True)

    def _lost(self, reason: Any) -> None:
        if reason.is_failure and not self._trouble:
            self._show("the connection was lost")

    def _show(self, trouble: object) -> None:
        self._trouble = trouble
        words = f"The MQTT broker at {self._address} is not taking results: {trouble}. Sorting goes on."
        self._tell("alarm", "mqtt", None if trouble is None else words)
