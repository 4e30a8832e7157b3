import pytest

from calibrant.config import Config, ConfigError
from tests.support.webhooks import WEBHOOK_SECRET


@pytest.mark.parametrize(
    "url",
    ["token", "ftp://localhost/token", "http:token", "http:///token", "http://localhost:x/token"],
)
def test_invalid_webhook_url_is_rejected_without_its_value(url):
    with pytest.raises(ConfigError, match="URL 2 of CALIBRANT_WEBHOOK_URLS") as caught:
        Config(webhook_urls=f"http://localhost/a, {url}", webhook_secret=WEBHOOK_SECRET)
    assert "token" not in str(caught.value)


@pytest.mark.parametrize("secret", ["", "whsec_", "whsec_YQ==", "whsec_" + "!" * 32, "a" * 32])
def test_webhook_urls_require_a_valid_secret(secret):
    with pytest.raises(ConfigError, match="CALIBRANT_WEBHOOK_SECRET"):
        Config(webhook_urls="http://localhost/a", webhook_secret=secret)


def test_key_in_both_lists_is_rejected_without_its_value():
    with pytest.raises(ConfigError, match="Key 2 of CALIBRANT_CLIENT_KEYS") as caught:
        Config(admin_keys="first, token", client_keys="second,token")
    assert "token" not in str(caught.value)
