"""The errors for an invalid REDIS_URL."""

import pytest

from redraft import SetupError
from redraft.store.server.redis_server import RedisServer


@pytest.mark.parametrize("password", ["abc?secret=", "ab/c?sslsecret=x", "abc#secret"])
def test_error_for_unescaped_password_does_not_repeat_it(password):
    with pytest.raises(SetupError, match=r"^REDIS_URL is not valid: its port is not a number$"):
        RedisServer(f"redis://:{password}@localhost:6379")
