"""Prometheus metrics. Labels hold sensors' names, never people's."""

from typing import get_args

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from depthgate.recogniser import STAGES
from depthgate.results import Outcome, Result
from depthgate_daemon.records import AlertKind

LATENCY_BUCKETS_S = (0.001, 0.002, 0.004, 0.008, 0.012, 0.016, 0.025, 0.035, 0.05, 0.075, 0.1, 0.15, 0.25, 0.5, 1, 5)
SHARE_BUCKETS = (0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)


class Metrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()
        self.registry = registry = CollectorRegistry()
        ProcessCollector(namespace="depthgate", registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(name, meaning, labels, "depthgate", registry=registry)

        def gauge(name: str, meaning: str, *labels: str) -> Gauge:
            return Gauge(name, meaning, labels, "depthgate", registry=registry)

        def histogram(name: str, meaning: str, label: str, buckets: tuple[float, ...]) -> Histogram:
            return Histogram(name, meaning, [label], "depthgate", registry=registry, buckets=buckets)

        self.stage_latency = histogram("stage_latency_seconds", "Time in each stage.", "stage", LATENCY_BUCKETS_S)
        self.end_to_end = histogram(
            "end_to_end_latency_seconds", "From a frame's arrival to its result.", "sensor", LATENCY_BUCKETS_S
        )
        self.occlusion = histogram("occlusion_ratio", "The share of each face covered.", "sensor", SHARE_BUCKETS)
        self.frames_in = counter("frames_in", "Frames that a sensor delivered or dropped.", "sensor")
        self.frames_dropped = counter("frames_dropped", "Live frames that were given up for newer ones.", "sensor")
        self.frames_failed = counter("frames_failed", "Frames whose result was an error.", "sensor")
        self.results = counter("results", "Frames by outcome.", "sensor", "outcome")
        self.decisions = counter("decisions", "Approaches by outcome.", "sensor", "outcome")
        self.attempts = counter("attempts", "Approaches that could have opened the door.", "sensor", "result")
        self.alerts = counter("alerts", "Alerts raised.", "sensor", "kind")
        self.unknown_cards = counter("unknown_cards", "Cards shown that nobody holds.", "sensor")
        self.jobs_lost = counter("jobs_lost", "Jobs whose worker died or hung.")
        self.restarts = counter("restarts", "Processes that were replaced.", "role")
        self.refused = counter("messages_refused", "Messages that broke the wire protocol.", "socket")
        self.connections_refused = counter("connections_refused", "Handshakes that failed, as for a key.", "socket")
        self.connections_closed = counter("connections_closed", "Connections that ended, for any reason.", "socket")
        self.records_missed = counter("records_missed", "Records that a reader was too slow for.", "reader")
        self.sensor_up = gauge("sensor_up", "1 while the sensor delivers frames.", "sensor")
        self.sensor_blank = gauge("sensor_blank", "1 while the camera's frames hold no readings.", "sensor")
        self.sensor_paused = gauge("sensor_paused", "1 while decisions wait after repeated failures.", "sensor")
        self.scale_error = gauge("sensor_scale_error", "Estimated, and corrected: 0.03 is 3%.", "sensor", "of")
        self.osdp_link_up = gauge("osdp_link_up", "1 while the link to the panel or reader works.", "sensor", "peer")
        self.osdp_cards = counter("osdp_cards", "Matches by what became of them at the panel.", "sensor", "outcome")
        self.workers = gauge("workers", "Ready workers that serve each stage.", "stage")
        self.subscribers = gauge("subscribers", "Subscribers on the results socket.")
        self.people = gauge("gallery_people", "People who can be recognised.")
        self.people_unusable = gauge("gallery_people_unusable", "Enrolled people with no template for this method.")
        self.gallery_up = gauge("gallery_up", "1 while the gallery can be read.")
        self.gallery_key_up = gauge("gallery_key_up", "1 while the key file holds the gallery's master key.")
        self.log_up = gauge("event_log_up", "1 while the event log can be written.")
        self.output_up = gauge("output_up", "1 while the output's receiver takes records.", "output")
        for stage in STAGES:
            self.stage_latency.labels(stage)
            self.workers.labels(stage)
        for role in ("worker", "sensor"):
            self.restarts.labels(role)
        for reader in ("subscriber", "output", "log"):
            self.records_missed.labels(reader)

    def add_sensor(self, sensor: str) -> None:
        """Start its series at zero, so that a rate sees the first event."""
        for metric in (self.frames_in, self.frames_dropped, self.frames_failed, self.sensor_up, self.end_to_end):
            metric.labels(sensor)
        for metric in (self.occlusion, self.unknown_cards, self.sensor_blank, self.sensor_paused):
            metric.labels(sensor)
        for result in ("accepted", "refused"):
            self.attempts.labels(sensor, result)
        for of in ("focal_length", "depth"):
            self.scale_error.labels(sensor, of)
        for kind in get_args(AlertKind):
            self.alerts.labels(sensor, kind)
        for outcome in Outcome:
            self.results.labels(sensor, outcome)
            self.decisions.labels(sensor, outcome)

    def count_result(self, sensor: str, result: Result, age_s: float) -> None:
        self.results.labels(sensor, result.outcome).inc()
        if result.outcome is Outcome.ERROR:
            self.frames_failed.labels(sensor).inc()
            return
        self.end_to_end.labels(sensor).observe(age_s)
        for stage in STAGES:
            if stage in result.timings_ms:
                self.stage_latency.labels(stage).observe(result.timings_ms[stage] / 1000)
        if result.occluded is not None:
            self.occlusion.labels(sensor).observe(result.occluded)
