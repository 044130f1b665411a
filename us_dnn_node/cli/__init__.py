"""The `us-dnn` command."""
