"""What the Kafka source, sinks and bridge share: connecting, partitioning and producing."""
