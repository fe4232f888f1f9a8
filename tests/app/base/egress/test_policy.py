"""The policy is a pure function. Nothing here connects to anything."""

from ipaddress import ip_address, ip_network

import pytest

from app.base.egress.policy import AddressPolicy, Refused, destination_of

NEVER = "169.254.169.254 fe80::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe fd00:ec2::254"
NOT_A_HOST = "0.0.0.0 :: 224.0.0.1 ff02::1 255.255.255.255"
OWN_MACHINE = "127.0.0.1 127.9.9.9 ::1 ::ffff:127.0.0.1 0.1.2.3"
ELSEWHERE = "10.0.0.5 192.168.1.1 172.16.0.1 fd12::1 192.0.2.1 2001:db8::1"
EVERYTHING = AddressPolicy([ip_network("0.0.0.0/0"), ip_network("::/0")])


def check(policy, *addresses, is_encrypted=True):
    policy.check(map(ip_address, addresses), is_encrypted=is_encrypted)


@pytest.mark.parametrize("address", f"{NEVER} {NOT_A_HOST}".split())
def test_some_addresses_cannot_be_allowed(address):
    with pytest.raises(Refused, match="never allowed"):
        check(EVERYTHING, address)


@pytest.mark.parametrize("address", OWN_MACHINE.split())
def test_the_own_machine_needs_the_operators_word(address):
    check(EVERYTHING, address, is_encrypted=False)
    with pytest.raises(Refused, match="TOCSIN_EGRESS_ALLOW="):
        check(AddressPolicy(), address)


@pytest.mark.parametrize("address", ELSEWHERE.split())
def test_other_addresses_need_only_tls(address):
    check(AddressPolicy(), address)
    with pytest.raises(Refused, match="Use https"):
        check(AddressPolicy(), address, is_encrypted=False)


def test_one_bad_address_refuses_the_name():
    with pytest.raises(Refused):
        check(AddressPolicy(), "192.0.2.1", "127.0.0.1")


def test_the_remedy_keeps_what_is_already_allowed():
    with pytest.raises(Refused, match=r"TOCSIN_EGRESS_ALLOW=10\.0\.0\.0/8,127\.0\.0\.1/32$"):
        check(AddressPolicy([ip_network("10.0.0.0/8")]), "127.0.0.1")


@pytest.mark.parametrize(
    "url",
    [
        "file:///etc/passwd",
        "https://",
        "example.com",
        "https://a:x/",
        "https://a\\@b/",
        "https://a\n",
    ],
)
def test_only_plain_web_urls_have_a_destination(url):
    with pytest.raises(Refused):
        destination_of(url)
