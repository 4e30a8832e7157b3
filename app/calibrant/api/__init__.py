"""The HTTP API. It translates requests and responses; `calibrant.services` has the logic."""
