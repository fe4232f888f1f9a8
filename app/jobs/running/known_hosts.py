"""Finds the name under which known_hosts lists a git server, in the same way as ssh."""

from pathlib import Path
from urllib.parse import urlsplit

from app.base.egress.git_url import remote_of
from app.jobs.running.execution import Command, Execution

_INSTALL_HINT = "Install OpenSSH's client."
_NOT_FOUND = 1


def host_key_name(execution: Execution, url: str) -> str:
    destination = remote_of(url).destination
    assert destination is not None
    host = destination.host
    port = urlsplit(url).port if url.startswith("ssh://") else None
    # The port and the files may come from ssh's own configuration.
    argv = ["ssh", "-T", "-G", *([f"-p{port}"] if port else []), "--", host]
    lines = execution.capture(Command(argv, execution.scratch, _INSTALL_HINT)).splitlines()
    options = dict(line.partition(" ")[::2] for line in lines)
    if "hostkeyalias" in options or options["port"] == "22":
        return options.get("hostkeyalias", host)
    files = f"{options['userknownhostsfile']} {options['globalknownhostsfile']}".split()
    with_port = f"[{host}]:{options['port']}"
    known = (name for name in (with_port, host) if _is_listed(execution, name, files))
    return next(known, with_port)


def _is_listed(execution: Execution, name: str, files: list[str]) -> bool:
    paths = [path for file in files if (path := Path(file).expanduser()).is_file()]
    for path in paths:
        search = Command(
            ["ssh-keygen", "-F", name, "-f", str(path)], execution.scratch, _INSTALL_HINT
        )
        if execution.capture(search, ok_statuses=(0, _NOT_FOUND)):
            return True
    return False
