"""The tutorial's commands, as they are written, against `tocsin up` and a real ntfy server."""

from tests.support.tutorial import following_the_tutorial


def test_the_tutorial_leads_from_a_start_to_an_approved_fix(tmp_path):
    with following_the_tutorial(tmp_path) as reader:
        tocsin = reader.instance
        reader.types("mktemp", "PAGES=", "paging.yaml")
        reader.gets("PAGES", "Test message")

        reader.types("ShopDown")
        button = reader.gets("PAGES", "Critical: ShopDown")["actions"][0]
        assert button["label"] == "Acknowledge"
        tocsin.visit(button["url"], "", action="acknowledge")
        [alert] = tocsin.items("/alerts?name=ShopDown")
        assert alert["acknowledged_by"] == "p1"
        reader.types("resolved")
        reader.gets("PAGES", "Resolved: ShopDown")

        reader.types("check()", "channels add", "fix.yaml")
        reader.types("touch")
        reader.gets("PAGES", "Critical: BackupStuck")
        request = reader.gets("APPROVALS", "waiting for approval")
        assert reader.run("ls backup.lock") == "backup.lock\n"
        tocsin.visit(request["click"], "approve")
        reader.types("jobs logs")
        reader.gets("PAGES", "Resolved: BackupStuck")

        reader.types("touch")
        reader.gets("PAGES", "Critical: BackupStuck", count=2)
        reader.types("tocsin why")
        assert tocsin.job_states() == ["succeeded"]

        reader.types("rules remove")
        assert reader.blocks == []
        assert tocsin.items("/alerts?state=firing&source=quickstart") == []
