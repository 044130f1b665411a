"""The files and pictures that `us-dnn infer` writes."""
