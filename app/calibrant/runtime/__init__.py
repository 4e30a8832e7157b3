"""The decision engine. It uses no storage and no web framework."""
