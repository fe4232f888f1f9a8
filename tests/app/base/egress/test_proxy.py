"""Outbound requests through a real proxy."""

import socket
from functools import partial

import pytest

from app.base.egress import resolver
from app.base.egress.policy import AddressPolicy, destination_of
from app.base.settings import Settings
from app.watch.monitors import workers
from tests.support.actions import commit_all, tofu, write_workspace
from tests.support.git_servers import serving_https
from tests.support.provider import CLIENT, SECRET, Provider
from tests.support.proxy import OUTSIDE_NAME, running_proxy
from tests.support.receiver import Receiver
from tests.support.visitor import Visitor
from tests.support.waiting import free_port


class OutsideAuthority:
    """Its certificates are for the name that only the proxy knows."""

    def __init__(self, authority):
        self._authority = authority

    def issue_cert(self, *names):
        return self._authority.issue_cert(OUTSIDE_NAME, *names)


@pytest.fixture
def proxy(world, tmp_path, monkeypatch):
    resolve = socket.getaddrinfo

    def without_outside_names(host, *args, **kwargs):
        if host == OUTSIDE_NAME:
            raise socket.gaierror
        return resolve(host, *args, **kwargs)

    monkeypatch.setattr(resolver.socket, "getaddrinfo", without_outside_names)
    # Tocsin's own settings alone decide.
    monkeypatch.setenv("no_proxy", "*")
    with running_proxy(tmp_path / "proxy") as running:
        world.restart(proxy_url=running.url)
        yield running


@pytest.fixture
def outside(authority):
    started = Receiver(OutsideAuthority(authority)).start()
    started.url = f"https://{OUTSIDE_NAME}:{started.port}"
    started.tunnel = f"CONNECT {OUTSIDE_NAME}:{started.port}"
    yield started
    started.stop()


def test_channels_use_it_unless_their_host_is_excepted(world, hook, proxy, outside, receiver):
    world.restart(no_proxy="127.0.0.0/8")
    world.channel(outside, "chat")
    world.channel(receiver, "inside")

    hook.fire()
    world.deliver()

    assert outside.news() == receiver.news() == [("fired", "DiskFull")]
    assert proxy.requests() == [outside.tunnel]
    assert "Proxy-Authorization" not in outside.accepted[0].headers


@pytest.mark.parametrize("fault", ["wrong login", "not running"])
def test_a_message_waits_while_the_proxy_fails(world, hook, proxy, outside, fault):
    port = proxy.port if fault == "wrong login" else free_port()
    world.restart(proxy_url=f"http://tocsin:wrong@127.0.0.1:{port}")
    world.channel(outside)
    hook.fire()

    world.deliver()
    [delivery] = world.items("/deliveries?state=pending")
    assert delivery["last_error"] == "no connection through the proxy"

    world.restart(proxy_url=proxy.url)
    world.advance("10m")
    world.deliver()
    assert outside.news() == [("fired", "DiskFull")]


def test_a_wrong_login_is_named_for_a_channel_without_tls(world, hook, proxy):
    world.restart(proxy_url=f"http://tocsin:wrong@127.0.0.1:{proxy.port}")
    world.post(
        "/channels", {"name": "ops", "kind": "webhook", "url": f"http://localhost:{free_port()}/"}
    )
    hook.fire()

    world.deliver()

    [delivery] = world.items("/deliveries?state=pending")
    assert delivery["last_error"] == "no connection through the proxy"


def test_the_certificate_is_still_verified(world, hook, proxy, receiver):
    world.channel(receiver, url=f"https://{OUTSIDE_NAME}:{receiver.port}/ops")
    hook.fire()

    world.deliver()

    assert world.items("/deliveries")[0]["last_error"] == "TLS failed"


def test_an_address_that_tocsin_can_see_is_still_checked(world, hook, proxy, receiver):
    world.channel(receiver, url=f"https://localhost:{receiver.port}/ops")
    world.restart(egress_allow="")
    hook.fire()

    world.deliver()

    assert world.items("/deliveries")[0]["last_error"] == "address not allowed"
    assert proxy.requests() == []


def test_sign_in_uses_it(world, proxy, outside):
    login = {"oidc_client_id": CLIENT, "oidc_client_secret": SECRET}
    world.restart(oidc_issuer=outside.url, oidc_roles="sre=operator", **login)
    provider, visitor = Provider(outside), Visitor(world)

    visitor.get(provider.authorize(visitor.get("/sign-in/oidc").location, sub="1", groups=["sre"]))

    assert visitor.is_signed_in
    assert set(proxy.requests()) == {outside.tunnel}


def test_the_outbound_heartbeat_uses_it(world, proxy, outside):
    world.restart(heartbeat_url=f"{outside.url}/alive")
    world.runtime.run(partial(workers.beat, queues=["deliveries"]))

    world.sweep("proof-of-life")

    assert [request.path for request in outside.accepted] == ["/alive"]
    assert proxy.requests() == [outside.tunnel]


def test_git_over_https_uses_it(world, proxy, authority, tmp_path):
    repository = tmp_path / "repositories" / "net"
    write_workspace(repository, "one")
    commit = commit_all(repository)

    with serving_https(repository.parent, OutsideAuthority(authority)) as port:
        url = f"https://{OUTSIDE_NAME}:{port}/net/.git"
        world.post("/workspaces", {"name": "net", "git": {"url": url}})
        job_id = world.start_job(tofu("plan"))
        world.run_jobs()

    assert world.job(job_id)["commit"] == commit, world.job_output(job_id)
    assert set(proxy.requests()) == {f"CONNECT {OUTSIDE_NAME}:{port}"}


def test_checks_do_not_use_it(world, proxy, receiver):
    world.post("/checks", {"name": "web", "kind": "http", "targets": [receiver.url]})

    world.sweep("checks")

    assert len(receiver.accepted) == 1
    assert proxy.requests() == []


def policy_with(**settings):
    return AddressPolicy.from_settings(Settings(proxy_url="http://proxy.example:3128", **settings))


@pytest.mark.parametrize(
    ("url", "is_allowed"),
    [
        ("https://hooks.example.com/x", True),
        ("http://hooks.example.com/x", False),
        ("https://git.corp.example/x", False),
        ("https://localhost./x", False),
        ("https://app.localhost/x", False),
        ("https://2852039166/x", False),
        ("https://0xa9.0xfe.0xa9.0xfe/x", False),
        ("https://%31%32%37.0.0.%31/x", False),
    ],
)
def test_only_a_real_name_with_tls_is_left_for_the_proxy_to_resolve(url, is_allowed):
    policy = policy_with(no_proxy="corp.example")

    assert policy.lets_proxy_resolve(destination_of(url)) == is_allowed


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("corp.example", "corp.example", True),
        (".corp.example", "Git.Corp.Example.", True),
        ("*.corp.example", "git.corp.example", True),
        ("corp.example", "notcorp.example", False),
        ("192.0.2.0/24, [::1]", "192.0.2.7", True),
        ("192.0.2.0/24, [::1]", "::1", True),
        ("192.0.2.0/24", "198.51.100.7", False),
        ("*", "hooks.example.com", True),
    ],
)
def test_exceptions_are_domains_addresses_or_ranges(no_proxy, host, is_direct):
    assert (policy_with(no_proxy=no_proxy).proxy.url_for(host) is None) == is_direct
