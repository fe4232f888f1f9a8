"""Under root, the private PostgreSQL belongs to a user id that nothing else runs as."""

import os
import pwd

OTHER_ACCOUNTS = {account.pw_uid for account in pwd.getpwall()} - {os.geteuid()}


def owners_in(folder):
    return {path.lstat().st_uid for path in (folder, *folder.rglob("*"))}


def test_no_other_account_owns_the_database_even_after_an_upgrade(new_instance):
    instance = new_instance().start()
    database = instance.data / "postgres"
    instance.source().fire("DiskFull")
    assert not owners_in(instance.data / "run" / "postgres") & OTHER_ACCOUNTS
    instance.stop()
    assert not owners_in(database) & OTHER_ACCOUNTS

    released_owner = os.geteuid() or pwd.getpwnam("nobody").pw_uid
    for path in (database, *database.rglob("*")):
        os.chown(path, released_owner, -1)
    instance.start()

    assert instance.count("/alerts?name=DiskFull") == 1
    instance.stop()
    assert not owners_in(database) & OTHER_ACCOUNTS
