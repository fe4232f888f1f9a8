import pytest

from app.access.users import first_link
from tests.support.visitor import Visitor

PASSWORD = "correct horse é battery"


@pytest.fixture
def with_password(admin):
    admin.post("/account/password", {"password": PASSWORD})
    return admin


def test_a_link_works_once_and_opening_it_spends_nothing(world):
    link = first_link(world.runtime)
    scanner, person = Visitor(world), Visitor(world)

    assert "admin" in scanner.text(link)
    assert not scanner.is_signed_in
    person.post(link)
    assert person.is_signed_in
    assert scanner.post(link).status_code == 404
    assert link.rpartition("/")[2] not in world.dump()


def test_a_link_expires_and_a_newer_one_replaces_it(world):
    older, newer = first_link(world.runtime), first_link(world.runtime)

    assert Visitor(world).post(older).status_code == 404
    world.advance("25h")
    assert Visitor(world).post(newer).status_code == 404


def test_there_is_no_first_link_once_someone_can_sign_in(world, with_password):
    assert first_link(world.runtime) is None


def test_a_password_signs_in_and_is_not_stored(world, with_password):
    visitor = Visitor(world)

    assert visitor.sign_in("admin", "wrong").status_code == 401
    assert visitor.sign_in(" Admin ", PASSWORD, "?next=/jobs").location == "/jobs"
    assert visitor.is_signed_in
    assert "horse" not in world.dump()


@pytest.mark.parametrize("wanted", ["//evil.example", "https://evil.example", "/%5Cevil", "/%09/e"])
def test_signing_in_never_leads_to_another_site(world, with_password, wanted):
    assert Visitor(world).sign_in("admin", PASSWORD, f"?next={wanted}").location == "/"


def test_guesses_are_throttled_without_locking_the_owner_out(world, with_password):
    guesser = Visitor(world, "192.0.2.1")

    statuses = [guesser.sign_in("admin", f"guess {number}").status_code for number in range(6)]
    assert statuses == [401] * 5 + [429]
    assert guesser.sign_in("admin", PASSWORD).status_code == 429
    assert Visitor(world, "192.0.2.2").sign_in("admin", PASSWORD).status_code == 303
    world.advance("16m")
    assert guesser.sign_in("admin", PASSWORD).status_code == 303


def test_changing_a_password_needs_the_present_one_and_ends_other_sessions(world, with_password):
    other = Visitor(world)
    other.sign_in("admin", PASSWORD)

    with_password.post("/account/password", {"present": "wrong", "password": "another long one"})
    assert other.is_signed_in
    with_password.post("/account/password", {"present": PASSWORD, "password": "another long one"})
    assert (with_password.is_signed_in, other.is_signed_in) == (True, False)


@pytest.mark.parametrize(
    "ending",
    [
        lambda world, visitor: world.delete("/sessions/1"),
        lambda world, visitor: world.delete(f"/users/{visitor.id}"),
        lambda world, visitor: world.advance("15d"),
        lambda world, visitor: visitor.post("/sign-out"),
    ],
)
def test_a_session_ends_at_once(world, ending):
    visitor = Visitor(world).signed_in_as("responder")
    [cookie] = visitor.client._cookies.values()
    visitor.client.set_cookie(cookie.key, cookie.value)
    assert visitor.is_signed_in

    ending(world, visitor)
    visitor.client.set_cookie(cookie.key, cookie.value)
    assert not visitor.is_signed_in


def test_a_new_role_applies_to_the_next_request(world, hook):
    visitor = Visitor(world).signed_in_as("responder")
    assert visitor.post(f"/alerts/{hook.fire('Before')['alert_id']}/acknowledge").status_code == 303
    world.patch(f"/users/{visitor.id}", {"role": "viewer"})

    assert visitor.post(f"/alerts/{hook.fire()['alert_id']}/acknowledge").status_code == 403


def test_a_session_does_not_open_the_api(admin):
    assert admin.get("/api/v1/alerts").status_code == 401


def test_a_new_password_ends_a_lock_out(world, with_password):
    laptop, phone = Visitor(world, "192.0.2.1"), Visitor(world, "192.0.2.2")
    assert [laptop.sign_in("admin", "a guess").status_code for _ in range(6)][-1] == 429

    phone.post(world.post("/users/1/link")["link"])
    phone.post("/account/password", {"password": "another long one"})
    assert laptop.sign_in("admin", "another long one").status_code == 303


def test_changing_a_password_cancels_an_unused_link(world, with_password):
    link = world.post("/users/1/link")["link"]

    with_password.post("/account/password", {"present": PASSWORD, "password": "another long one"})
    assert Visitor(world).post(link).status_code == 404
