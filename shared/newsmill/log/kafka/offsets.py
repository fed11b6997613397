"""Where partitions begin and end, and where groups stand. Call these in `Cluster.attempt`."""

from aiokafka.protocol.commit import OffsetFetchRequest
from aiokafka.protocol.offset import OffsetRequest

from newsmill.log.base import Partition
from newsmill.log.kafka.cluster import Cluster, check

_LATEST, _EARLIEST = -1, -2
_CLIENT = -1  # in place of a replica's id
_READ_UNCOMMITTED = 0


async def starts(cluster: Cluster, partitions: list[Partition]) -> dict[Partition, int]:
    return await _bounds(cluster, partitions, _EARLIEST)


async def ends(cluster: Cluster, partitions: list[Partition]) -> dict[Partition, int]:
    """These lie past open transactions too, so they cover every write that was confirmed."""
    return await _bounds(cluster, partitions, _LATEST)


async def committed(
    cluster: Cluster, group: str, partitions: list[Partition]
) -> dict[Partition, int]:
    """0 where the group has made no commit. Retention may have removed what lies there."""
    group_id = cluster.group_id(group)
    request = OffsetFetchRequest(group_id, cluster.nest(dict.fromkeys(partitions, ())))
    answer = await cluster.connections.send(await cluster.coordinator(group), request)
    check(answer.error_code, group_id)
    found = dict.fromkeys(partitions, 0)
    for partition, (offset, _, code) in cluster.unnest(answer).items():
        check(code, group_id)
        found[partition] = max(found[partition], offset)
    return found


async def _bounds(cluster: Cluster, partitions: list[Partition], side: int) -> dict[Partition, int]:
    found = {}
    for leader, share in (await cluster.by_leader(partitions)).items():
        rows = cluster.nest(dict.fromkeys(share, (side,)))
        request = OffsetRequest(_CLIENT, _READ_UNCOMMITTED, rows)
        answer = await cluster.connections.send(leader, request)
        for partition, (code, _, offset, *_) in cluster.unnest(answer).items():
            check(code, partition.topic)
            found[partition] = offset
    return {partition: found[partition] for partition in partitions}
