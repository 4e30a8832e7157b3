"""Request and response bodies that the service and the client share.

Each class name is an OpenAPI component.
"""
