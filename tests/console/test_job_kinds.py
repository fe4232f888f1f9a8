"""The http and kubernetes kinds, from the job form and the command line."""


def test_the_form_asks_for_a_scale_and_the_approval_shows_it(world, admin):
    fields = {
        "action.kind": "kubernetes",
        "action.verb": "scale",
        "action.namespace": "shop",
        "action.object": "deployment/web",
        "require_approval": "true",
    }

    assert "Give the number of pods" in admin.post("/new/job", fields).text
    assert admin.post("/new/job", fields | {"action.replicas": "0"}).status_code == 303
    assert "scale deployment/web to 0 in namespace shop" in admin.text("/approvals")


def test_the_form_sends_a_request(world, admin, receiver):
    admin.post("/new/job", {"action.kind": "http", "action.url": receiver.url, "action.body": "go"})
    world.run_jobs()

    assert [(one.method, one.raw) for one in receiver.accepted] == [("POST", b"go")]


def test_the_command_line_starts_both_kinds(world, cli):
    for action in (
        "{kind: kubernetes, verb: scale, namespace: shop, object: deployment/web, replicas: 2}",
        "{kind: http, url: 'https://127.0.0.1/', expect_status: [204], headers: {X-Try: '1'}}",
    ):
        cli("jobs start --require-approval --action", action)

    assert {one["will_run"] for one in world.items("/approvals")} == {
        "scale deployment/web to 2 in namespace shop",
        "GET https://127.0.0.1/, header X-Try: 1",
    }
