"""Creating topics, and telling how those that exist differ from the settings."""

import asyncio
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

from aiokafka import errors
from aiokafka.admin.config_resource import ConfigResourceType
from aiokafka.protocol.admin import CreateTopicsRequest, DescribeConfigsRequest

from newsmill.errors import SettingsError
from newsmill.log.kafka import offsets
from newsmill.log.kafka.cluster import Cluster, Layout, check
from newsmill.settings import Settings
from newsmill.topics import Topic

_DAY_MS = 24 * 3600 * 1000
_FOR_EVER = -1
_DEFAULT_MESSAGE_BYTES = 2**20
_ENVELOPE_BYTES = 2**16  # room for a record's key and headers
_CREATION = 60  # seconds that a broker which answers may take over hundreds of partitions
_WATCHED = ("cleanup.policy", "retention.ms", "retention.bytes")


class Plan(NamedTuple):
    partitions: int
    replication: int
    config: dict[str, str]


def plan(topic: Topic, settings: Settings, brokers: int) -> Plan:
    replication = settings.replication or min(3, brokers)
    config: dict[str, object] = {"min.insync.replicas": replication // 2 + 1}
    if topic.compacted:
        config["cleanup.policy"] = "compact"
        config["min.compaction.lag.ms"] = _DAY_MS  # so that `trace` shows recent history
        config["delete.retention.ms"] = 30 * _DAY_MS  # an index that is behind needs tombstones
    else:
        # A retry that expired while its stage was stopped would be a lost URL.
        days = None if ".retry." in topic.name else settings.retention_days
        config["cleanup.policy"] = "delete"
        config["retention.ms"] = max(1, round(days * _DAY_MS)) if days else _FOR_EVER
        config["retention.bytes"] = _FOR_EVER
    if (largest := settings.max_event_bytes + _ENVELOPE_BYTES) > _DEFAULT_MESSAGE_BYTES:
        config["max.message.bytes"] = largest
    partitions = 1 if topic.single_partition else settings.partitions
    return Plan(partitions, replication, {name: str(value) for name, value in config.items()})


async def create_topics(
    cluster: Cluster, settings: Settings, topics: Sequence[Topic], dry_run: bool
) -> list[str]:
    found = await cluster.attempt(partial(cluster.describe, [topic.name for topic in topics]))
    plans = {topic.name: plan(topic, settings, len(cluster.brokers)) for topic in topics}
    missing = {name: wanted for name, wanted in plans.items() if name not in found}
    if missing and (settings.replication or 1) > len(cluster.brokers):
        raise SettingsError(
            f"setting replication: {settings.replication} replicas need as many brokers,"
            f" and the cluster has {len(cluster.brokers)}"
        )
    if not dry_run:
        if missing:
            await cluster.attempt(partial(_create, cluster, missing), _CREATION)
        # Those that another process has just made may not be ready either.
        await cluster.attempt(partial(_try_out, cluster, list(plans)), _CREATION)
    configs = await cluster.attempt(partial(_configs, cluster, list(found))) if found else {}
    return [f"create topic {name}" for name in missing] + [
        f"drift: topic {name} has {difference}"
        for name in plans
        if name in found
        for difference in _drift(plans[name], found[name], configs[name])
    ]


async def _create(cluster: Cluster, plans: dict[str, Plan]) -> None:
    rows = [
        (cluster.prefix + name, partitions, replication, (), list(config.items()))
        for name, (partitions, replication, config) in plans.items()
    ]
    await cluster.describe(())
    request = CreateTopicsRequest(rows, _CREATION * 1000, validate_only=False)
    answer = await cluster.connections.send(cluster.address(cluster.controller), request, _CREATION)
    for name, code, message in answer.topic_errors:
        if code != errors.TopicAlreadyExistsError.errno:  # another process was quicker
            check(code, f"cannot create topic {name}: {message}")


async def _try_out(cluster: Cluster, names: list[str]) -> None:
    while len(await cluster.describe(names)) < len(names):
        await asyncio.sleep(0.05)
    await offsets.ends(cluster, await cluster.partitions(names))


async def _configs(cluster: Cluster, names: list[str]) -> dict[str, dict[str, str]]:
    rows = [(ConfigResourceType.TOPIC, cluster.prefix + name, list(_WATCHED)) for name in names]
    await cluster.describe(())
    request = DescribeConfigsRequest(rows)
    answer = await cluster.connections.send(cluster.address(cluster.controller), request)
    configs = {}
    for code, _, _, name, entries in answer.resources:
        check(code, name)
        configs[name.removeprefix(cluster.prefix)] = {key: value for key, value, *_ in entries}
    return configs


def _drift(wanted: Plan, layout: Layout, config: dict[str, str]) -> Iterator[str]:
    pairs = {
        "partitions": (len(layout.leaders), wanted.partitions),
        "replication": (layout.replication, wanted.replication),
        **{key: (config.get(key), wanted.config[key]) for key in _WATCHED if key in wanted.config},
    }
    return (f"{key} {has}, not {should}" for key, (has, should) in pairs.items() if has != should)
