import certifi
import pytest

from app.base.errors import CannotStart
from tests.support.provider import CLIENT, SECRET, Provider, new_key
from tests.support.visitor import Visitor

SETTINGS = {
    "oidc_client_id": CLIENT,
    "oidc_client_secret": SECRET,
    "oidc_roles": "sre=operator,staff=viewer",
}


@pytest.fixture
def provider(world, receiver, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", certifi.where())
    world.restart(oidc_issuer=receiver.url, **SETTINGS)
    return Provider(receiver)


@pytest.fixture
def sign_in(world, provider):
    def through_provider(**claims):
        visitor = Visitor(world)
        asked = visitor.get("/sign-in/oidc?next=/jobs").location
        return visitor, visitor.get(provider.authorize(asked, **{"sub": "1", **claims}))

    return through_provider


def roles(world):
    return {user["name"]: user["role"] for user in world.items("/users")}


def test_groups_decide_the_role_at_each_sign_in(world, sign_in):
    first, answer = sign_in(email="oncall@example.com", groups=["staff", "sre"])
    assert answer.location == "/jobs"
    assert roles(world) == {"oncall@example.com": "operator"}

    sign_in(email="oncall@example.com", groups=["staff"])
    assert "viewer role" in first.text("/account")

    assert sign_in(groups=["former"])[1].status_code == 403
    assert not first.is_signed_in


def test_groups_may_be_in_the_user_info_of_the_same_subject(provider, sign_in):
    provider.user_info = {"sub": "1", "groups": ["sre"]}

    assert sign_in(sub="1")[0].is_signed_in
    assert not sign_in(sub="2")[0].is_signed_in


def test_a_name_does_not_lead_to_someone_elses_account(world, sign_in):
    world.post("/users", {"name": "admin", "role": "admin"})

    visitor, _ = sign_in(preferred_username="admin", groups=["staff"])
    assert list(roles(world).values()) == ["admin", "viewer"]
    assert "viewer role" in visitor.text("/account")


@pytest.mark.parametrize(
    "wrong", [{"aud": "another"}, {"iss": "https://id.example"}, {"nonce": "x"}, {"exp": 1}]
)
def test_a_token_that_is_not_for_this_sign_in_is_refused(world, sign_in, wrong):
    assert sign_in(groups=["sre"], **wrong)[1].status_code == 401
    assert roles(world) == {}


def test_a_token_signed_by_another_key_is_refused(provider, sign_in):
    provider.signing_key = new_key()

    assert sign_in(groups=["sre"])[1].status_code == 401


def test_an_answer_is_good_only_in_the_browser_that_asked(world, provider):
    asker, other = Visitor(world), Visitor(world)
    back = provider.authorize(asker.get("/sign-in/oidc").location, sub="1", groups=["sre"])

    assert other.get(back).status_code == 401
    assert asker.get(back.replace("code=", "code=x")).status_code == 401
    assert roles(world) == {}


def test_a_provider_whose_certificate_is_not_trusted_is_not_used(world, provider):
    world.restart(ca_bundle=None)

    answer = Visitor(world).get("/sign-in/oidc")
    assert answer.status_code == 503
    assert "identity provider does not answer" in answer.text


def test_a_provider_elsewhere_needs_https(world):
    with pytest.raises(CannotStart, match="must be https"):
        world.restart(oidc_issuer="http://id.example", **SETTINGS)


@pytest.mark.parametrize(
    ("claim", "claims"),
    [
        ("realm_access.roles", {"realm_access": {"roles": ["sre"]}}),
        ("resource_access.ops.app.roles", {"resource_access": {"ops.app": {"roles": ["sre"]}}}),
        ("https://example.com/groups", {"https://example.com/groups": ["sre"]}),
    ],
)
def test_groups_may_be_in_a_nested_claim(world, provider, sign_in, claim, claims):
    world.restart(oidc_groups_claim=claim)
    provider.user_info = {"sub": "2", **claims}

    sign_in(sub="1", **claims)
    sign_in(sub="2", realm_access={})

    assert roles(world) == {"1": "operator", "2": "operator"}


def test_groups_may_be_named_by_ldap_dn(world, provider, sign_in):
    world.restart(
        oidc_roles=r"CN=admin,OU=Ops\, Paris,DC=example=responder, staff=viewer,cn=sre,o=x=operator"
    )

    sign_in(sub="1", groups=[r"cn=Admin, ou=Ops\, Paris, dc=example"])
    sign_in(sub="2", groups=["cn=sre,o=x", "staff"])
    sign_in(sub="3", groups=["CN", "cn=sre,o=y", "Staff"])

    assert roles(world) == {"1": "responder", "2": "operator"}


@pytest.mark.parametrize(
    ("claims", "role"),
    [
        ({"email": "staff@example.com", "hd": "example.com"}, "viewer"),
        ({"email": "Lead@example.com", "hd": "example.com"}, "admin"),
        ({"email": "former@example.com"}, None),
        ({"email": "lead@example.com", "email_verified": False}, None),
        ({"email": "staff@other.example", "hd": "other.example"}, None),
    ],
)
def test_a_google_domain_or_a_verified_address_gives_a_role(world, provider, sign_in, claims, role):
    world.restart(oidc_roles="", oidc_email_roles="example.com=viewer,lead@example.com=admin")

    sign_in(**{"email_verified": True, **claims})

    assert list(roles(world).values()) == ([role] if role else [])


@pytest.mark.parametrize("marker", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_someone_in_too_many_groups_for_entra_is_told_so(sign_in, marker):
    _, answer = sign_in(**marker)

    assert answer.status_code == 403
    assert "too many groups" in answer.text
