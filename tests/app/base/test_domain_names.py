import re
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.base.domain_names import BadName, ascii_host, ascii_url
from app.base.egress.git_url import ascii_remote, remote_of
from app.base.egress.policy import Refused, destination_of
from app.base.egress.proxy import Proxy
from app.base.settings import Settings
from app.domain.channels.kinds.email import EmailChannelSchema

NAME, IN_ASCII = "Bücher.test", "xn--bcher-kva.test"


def test_only_the_host_of_a_url_becomes_punycode():
    url = f"https://ü:a@b@_x.{NAME}:8443/ü?ü"

    assert ascii_url(url) == f"https://%C3%BC:a@b@_x.{IN_ASCII}:8443/%C3%BC?%C3%BC"


@pytest.mark.parametrize("host", ["a\uff0fb.test", "a\uff20b.test", "-ü.test", "ü" * 70])
def test_a_name_that_is_not_valid_is_refused(host):
    with pytest.raises(Refused, match="not a valid domain name"):
        destination_of(f"https://{host}/")


@given(st.text(min_size=1, max_size=8))
def test_any_name_is_refused_or_becomes_one_plain_host(text):
    with suppress(BadName):
        host = ascii_host(f"ü{text}")

        assert re.fullmatch(r"[a-z0-9_.-]+", host)
        assert destination_of(f"https://{host}/").host == host


@pytest.mark.parametrize("form", ["https://{}/a.git", "ssh://git@{}:22/a.git", "git@{}:ü.git"])
def test_git_is_given_the_name_that_was_checked(form):
    assert ascii_remote(form.format(NAME)) == form.format(IN_ASCII)
    assert remote_of(form.format(NAME)).destination.host == IN_ASCII


def test_mail_takes_such_names():
    spec = {"name": "mail", "kind": "email", "host": NAME, "from": f"tocsin@{NAME}"}

    channel = EmailChannelSchema().load({**spec, "to": [f"p1 <p1@{NAME}>"]})

    assert (channel.server.host, channel.recipients) == (IN_ASCII, [f"p1@{IN_ASCII}"])
    assert channel.address_form.fits(f"p1@{NAME}") and not channel.address_form.fits("p1@-ü.test")


def test_settings_take_such_names():
    settings = Settings(public_url=f"https://{NAME}/", proxy_url=f"http://{NAME}:1", no_proxy=NAME)
    proxy = Proxy.from_settings(settings)

    assert settings.public_url == f"https://{IN_ASCII}"
    assert (proxy.url_for("other.test"), proxy.url_for(NAME)) == (f"http://{IN_ASCII}:1", None)
