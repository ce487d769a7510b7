"""Prometheus metrics, read from the fleet when they are asked for. docs/metrics.md lists them."""

from collections import Counter
from collections.abc import Iterator
from math import isnan

from prometheus_client import CollectorRegistry, Metric, ProcessCollector, generate_latest

from monitor.core.run import NORMAL
from monitor.core.times import SECOND
from monitor.live.daemon import Daemon
from monitor.live.feeds.feed import REASONS
from monitor.live.state.journal import PRIORITIES
from monitor.live.state.watch import Watch
from monitor.live.web import views
from monitor.live.web.views import STATES, Overview

HELP = {
    "fault_detection_ratio": "Fault detection rate (FDR): alarmed faulty samples over faulty samples.",
    "false_alarm_ratio": "False alarm rate (FAR): alarmed normal samples over normal samples.",
    "correct_diagnosis_ratio": "Rightly named samples over alarmed faulty samples.",
    "labelled_ratio": "The share of all samples that has a label.",
    "faulty_samples": "Samples labelled with this fault. A correction can lower it.",
    "detected_samples": "Samples labelled with this fault that were alarmed.",
    "diagnosed_samples": "Samples labelled with this fault that were alarmed and named rightly.",
    "normal_samples": "Samples labelled normal. A correction can lower it.",
    "false_alarm_samples": "Samples labelled normal that were alarmed.",
    "assets": "Assets in each state.",
    "open_alarms": "Open alarms.",
    "alarms_raised_total": "Alarms raised.",
    "messages_total": "Messages received.",
    "samples_total": "Samples taken into the engine.",
    "rejected_total": "Messages or samples left out.",
    "gaps_total": "Pauses of more than five periods in an asset's timestamps.",
    "missed_samples_total": "Samples missing from pauses of any length.",
    "last_sample_timestamp_seconds": "When the latest sample arrived.",
    "alarm": "Present while an alarm is open.",
    "state": "1 for the asset's state, and 0 for the others.",
    "warning": "1 at the level below an alarm.",
    "score": "Smoothed distance over its limit.",
    "distance": "Smoothed distance to a class centre.",
    "diagnosis_confidence": "Confidence in an open alarm's diagnosis.",
    "faulty_sensors": "Channels that are dead, frozen, clipped or out of range.",
    "asset_last_sample_timestamp_seconds": "When the asset's latest sample arrived.",
    "vibration_rise_decibels": "The worst band's rise over its healthy level.",
    "vibration_velocity_meters_per_second": "Velocity RMS.",
    "defect_score": "Above 1, this defect's frequency stands out.",
    "broker_connected": "1 while every session is connected and its subscriptions are granted.",
    "broker_connections_total": "Connections made.",
    "processing_lag_seconds": "From the arrival of the latest batch's first message to its decision.",
    "storage_healthy": "0 while the state folder cannot be written.",
    "storage_bytes": "The size of the database.",
    "outbox_events": "Events not yet delivered.",
    "webhook_failures_total": "Failed attempts to deliver an event.",
    "config_last_reload_successful": "0 after a reload that left the old configuration running.",
    "model_info": "The running model.",
}
COUNTS = {"alarms_raised": "raised", "messages": "messages", "samples": "samples", "gaps": "gaps"}
COUNTS["missed_samples"] = "missed"


def render(daemon: Daemon) -> bytes:
    with daemon.fleet.lock:
        scrape = Scrape(daemon)
    registry = CollectorRegistry()
    registry.register(scrape)
    ProcessCollector(registry=registry)
    return generate_latest(registry)


class Scrape:
    def __init__(self, daemon: Daemon) -> None:
        self.families: dict[str, Metric] = {}
        fleet, transport = daemon.fleet, daemon.transport
        self.add("broker_connected", not transport.problem)
        self.add("broker_connections_total", transport.connections)
        self.add("processing_lag_seconds", daemon.lag)
        self.add("storage_healthy", not fleet.failure)
        self.add("storage_bytes", fleet.store.size)
        self.add("config_last_reload_successful", daemon.reloaded)
        for destination, count in fleet.journal.backlog().items():
            self.add("outbox_events", count, destination=destination)
        for courier in daemon.couriers:
            self.add("webhook_failures_total", courier.failures, destination=courier.target.destination)
        for reason in ("topic", "label"):
            self.add("rejected_total", fleet.routes.strays[reason], model="", reason=reason)
        overview = Overview(fleet)
        for watch in fleet.watches.values():
            self._totals(watch)
            self._alarms(watch, overview)
            for _, slot in overview.worst_first(watch)[: fleet.plan.config.asset_series]:
                self._asset(watch, slot)

    def collect(self) -> Iterator[Metric]:
        return iter(self.families.values())

    def add(self, name: str, value: float | None, **labels: str) -> None:
        """No data is no series, never 0."""
        if value is None or isnan(value):
            return
        if name not in self.families:
            kind = "counter" if name.endswith("_total") else "gauge"
            self.families[name] = Metric(f"faultwatch_{name.removesuffix('_total')}", HELP[name], kind)
        self.families[name].add_sample(f"faultwatch_{name}", labels, float(value))

    def _totals(self, watch: Watch) -> None:
        total, model = watch.tallies.total(), watch.name
        rates = total.rates
        self.add("model_info", 1, model=model, digest=watch.digest)
        self.add("fault_detection_ratio", rates.fdr(), model=model)
        self.add("false_alarm_ratio", rates.far, model=model)
        self.add("correct_diagnosis_ratio", rates.cdr(), model=model)
        self.add("labelled_ratio", total.labelled_share, model=model)
        self.add("normal_samples", rates.rows[NORMAL], model=model)
        self.add("false_alarm_samples", rates.alarmed[NORMAL], model=model)
        for fault in sorted(rates.rows.keys() - {NORMAL}):
            for name, counts in (
                ("faulty", rates.rows),
                ("detected", rates.alarmed),
                ("diagnosed", rates.named),
            ):
                self.add(f"{name}_samples", counts[fault], model=model, fault=fault)
        for name, key in COUNTS.items():
            self.add(f"{name}_total", total.counts[key], model=model)
        for reason in sorted({*REASONS, "duplicate", "late", *total.rejected}):
            self.add("rejected_total", total.rejected[reason], model=model, reason=reason)
        for state, count in views.states(watch).items():
            self.add("assets", count, model=model, state=state)
        heard = watch.presence.pulses["heard"].max(initial=0)
        self.add("last_sample_timestamp_seconds", heard / SECOND or None, model=model)

    def _alarms(self, watch: Watch, overview: Overview) -> None:
        statuses = ("unacknowledged", "acknowledged", "shelved")
        counts = Counter({(priority, status): 0 for priority in PRIORITIES for status in statuses})
        diagnoses = watch.engine.memory["finding"]["diagnosis"]
        for (model, asset), alarm in overview.alarms.items():
            if model == watch.name and asset in watch.engine.slot_of:
                priority, status = PRIORITIES[alarm.priority], overview.status(alarm)
                diagnosis = watch.model.names[diagnoses[watch.engine.slot_of[asset]]]
                counts[priority, status] += 1
                self.add(
                    "alarm",
                    1,
                    model=model,
                    asset=asset,
                    diagnosis=diagnosis,
                    priority=priority,
                    status=status,
                )
        for (priority, status), count in counts.items():
            self.add("open_alarms", count, model=watch.name, priority=priority, status=status)

    def _asset(self, watch: Watch, slot: int) -> None:
        record, readings = watch.engine.memory[slot], views.readings(watch, slot)
        labels = {"model": watch.name, "asset": watch.engine.asset_at[slot]}
        for state in STATES:
            self.add("state", state == STATES[record["state"]], **labels, state=state)
        self.add("warning", record["warning"], **labels)
        self.add("score", record["score"], **labels)
        self.add("faulty_sensors", len(readings["sensors"]), **labels)
        self.add(
            "asset_last_sample_timestamp_seconds", watch.presence.pulses["heard"][slot] / SECOND, **labels
        )
        for centre, distance in readings["distances"].items():
            self.add("distance", distance, **labels, centre=centre)
        if record["alarm"]:
            diagnosis = watch.model.names[record["finding"]["diagnosis"]]
            self.add(
                "diagnosis_confidence", readings["probabilities"][diagnosis], **labels, diagnosis=diagnosis
            )
        if vibration := readings["vibration"]:
            self.add("vibration_rise_decibels", vibration["rise"], **labels)
            self.add("vibration_velocity_meters_per_second", vibration["velocity"] / 1000, **labels)
            for defect, score in vibration["defect_scores"].items():
                self.add("defect_score", score, **labels, defect=defect)
