"""The review of a bag: what `us-dnn report` reads, measures and writes."""
