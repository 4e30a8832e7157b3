"""The labelling queue, without storage. The service and local calibrators share it."""
