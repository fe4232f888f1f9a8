import ssl

import pytest

from app.base.errors import CannotStart
from tasks.redis_url import parse_redis_url


@pytest.mark.parametrize(
    ("url", "for_celery"),
    [
        ("redis://cache", "redis://cache/0"),
        ("valkey://me:p%40ss@[::1]:6380/2", "redis://me:p%40ss@[::1]:6380/2"),
        ("valkeys://cache/1?ssl_cert_reqs=required", "rediss://cache/1"),
        ("unix:///run/redis.sock?virtual_host=2", "redis+socket:///run/redis.sock?virtual_host=2"),
        (
            "valkey+sentinel://:pw@[::1]:1,[::2]:2/main/4",
            "sentinel://:pw@[::1]:1/4;sentinel://:pw@[::2]:2/4",
        ),
    ],
)
def test_each_form_becomes_one_that_celery_reads(url, for_celery):
    assert parse_redis_url(url, None).url == for_celery


@pytest.mark.parametrize(
    ("query", "mode", "checks_name"),
    [
        ("", ssl.CERT_REQUIRED, True),
        ("ssl_check_hostname=false", ssl.CERT_REQUIRED, False),
        ("ssl_cert_reqs=CERT_NONE", ssl.CERT_NONE, False),
    ],
)
def test_only_the_url_can_turn_verification_off(query, mode, checks_name):
    tls = parse_redis_url(f"rediss://cache?{query}", None).tls

    assert (tls["ssl_cert_reqs"], tls["ssl_check_hostname"]) == (mode, checks_name)


@pytest.mark.parametrize(
    ("url", "remedy"),
    [
        ("amqp://:hunter2@cache", "Start it with redis://"),
        (":hunter2@cache:6379", "Start it with redis://"),
        ("redis://:hunter2/x@cache", "percent-encode"),
        ("redis://:hunter2@one,two", "Only a Sentinel URL"),
        ("redis://:hunter2@cache/main", "must be a number"),
        ("redis+sentinel://:hunter2@one,two", "Name the primary"),
        ("redis+sentinel://one/main?password=hunter2", "sentinel_password"),
        ("rediss://:hunter2@cache?ssl_cert_reqs=yes", "required or none"),
        ("rediss://:hunter2@cache?ssl_certfile=/nowhere.pem", "ssl_certfile names no file"),
    ],
)
def test_a_mistake_is_named_without_quoting_the_url(url, remedy):
    with pytest.raises(CannotStart, match=remedy) as refusal:
        parse_redis_url(url, None)

    assert "hunter2" not in str(refusal.value)
