"""What a job's commands may see: a short allow-list, plus what the job itself names."""

import os
from collections.abc import Sequence

from app.base.programs import program_path
from app.base.secrets import Secrets
from app.domain.jobs.environment import HasEnvironment
from app.domain.jobs.states import JobEnded

INHERITED = ("HOME", "USER", "LOGNAME", "TZ", "TMPDIR", "SSL_CERT_FILE", "SSL_CERT_DIR")


def own_environment(owner: HasEnvironment, secrets: Secrets) -> dict[str, str]:
    variables = dict(owner.env)
    for name, reference in owner.secret_env.items():
        if (value := secrets.get(reference)) is None:
            raise JobEnded(f"The secret {reference} is not set on the job worker.")
        variables[name] = value
    return variables


def inherited_environment(also: Sequence[str]) -> dict[str, str]:
    # Tocsin's own settings hold the database URL and the master key, and can never be passed on.
    names = [name for name in (*INHERITED, *also) if not name.startswith("TOCSIN_")]
    passed_on = {name: os.environ[name] for name in names if name in os.environ}
    # Ansible refuses to start without a UTF-8 locale.
    return {"LANG": "C.UTF-8", **passed_on, "PATH": program_path()}
