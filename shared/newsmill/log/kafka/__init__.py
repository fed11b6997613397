"""The log on Kafka or Redpanda.

Writing is left to aiokafka's producer. Reading and groups use its protocol layer instead of its
consumer, which stops for good at a header name that is not UTF-8 or a compacted transaction
marker, commits in whichever generation is current, and cannot be stopped during an outage.
"""

from newsmill.log.kafka.log import KafkaLog

__all__ = ["KafkaLog"]
