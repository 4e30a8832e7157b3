"""The HTTP client. It imports no command-line, web or database library."""

lazy from calibrant.client.drivers import AsyncClient, Client

__all__ = ["AsyncClient", "Client"]
