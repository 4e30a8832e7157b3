"""The service's configuration, from CALIBRANT_* environment variables."""

import base64
from typing import Self

from pydantic import HttpUrl, SecretStr, model_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

_WEBHOOK_SECRET_PREFIX = "whsec_"
_MIN_WEBHOOK_SECRET_BYTES = 16


class ConfigError(Exception):
    """A variable is invalid. The message never contains its value, as a `ValidationError` would."""


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CALIBRANT_", env_ignore_empty=True, frozen=True)

    database_url: SecretStr = SecretStr("sqlite:///calibrant.db")
    admin_keys: SecretStr = SecretStr("")
    client_keys: SecretStr = SecretStr("")
    webhook_urls: SecretStr = SecretStr("")
    webhook_secret: SecretStr = SecretStr("")

    @model_validator(mode="after")
    def _check_key_roles(self) -> Self:
        for number, key in enumerate(split_keys(self.client_keys), start=1):
            if key in split_keys(self.admin_keys):
                raise ConfigError(
                    f"Key {number} of CALIBRANT_CLIENT_KEYS is also in CALIBRANT_ADMIN_KEYS, which "
                    "would give its clients access to every route. Remove it from one list."
                )
        return self

    @model_validator(mode="after")
    def _check_webhooks(self) -> Self:
        urls = split_keys(self.webhook_urls)
        for number, url in enumerate(urls, start=1):
            if not _is_http_url(url):
                raise ConfigError(
                    f"URL {number} of CALIBRANT_WEBHOOK_URLS is not a valid http or https URL."
                )
        if urls and not _is_webhook_secret(self.webhook_secret.get_secret_value().strip()):
            raise ConfigError(
                f"Webhooks require CALIBRANT_WEBHOOK_SECRET: {_WEBHOOK_SECRET_PREFIX} followed by "
                f"at least {_MIN_WEBHOOK_SECRET_BYTES} bytes in base64, such as the output of "
                "`openssl rand -base64 32`."
            )
        return self


def split_keys(keys: SecretStr) -> list[str]:
    return [key.strip() for key in keys.get_secret_value().split(",") if key.strip()]


def _is_http_url(url: str) -> bool:
    try:
        scheme = HttpUrl(url).scheme
    except ValueError:
        return False
    # `HttpUrl` repairs missing slashes and whitespace, which the HTTP client does not.
    authority = url.lower().removeprefix(f"{scheme}://").partition("/")[0]
    return authority not in ("", f"{scheme}:") and "://" in url and len(url.split()) == 1


def _is_webhook_secret(secret: str) -> bool:
    encoded = secret.removeprefix(_WEBHOOK_SECRET_PREFIX)
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except ValueError:
        return False
    return encoded != secret and len(key) >= _MIN_WEBHOOK_SECRET_BYTES
