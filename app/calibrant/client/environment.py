"""Where the client and the command line find the service by default."""

URL_VARIABLE = "CALIBRANT_URL"
KEY_VARIABLE = "CALIBRANT_KEY"
DEFAULT_URL = "http://127.0.0.1:8000"
LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
