"""The pipelines, and starting their processes."""
