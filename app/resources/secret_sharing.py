"""Refuses an item that would let a job's or a source's secret go to a receiver."""

from app.base.errors import Invalid
from app.base.secret_fields import Purpose, secrets_in
from app.domain.config.snapshot import Config
from app.resources.secret_users import forbidden_sharing
from app.store.db import Transaction
from app.store.stored_secrets import names_given_to_jobs


def check_secret_sharing(tx: Transaction, config: Config, item: object, old: object = None) -> None:
    """`old` is the item that it replaces. Call it while the configuration is locked."""
    if _is_only_turned_off(item, old):
        return
    for use, other in forbidden_sharing(config, item):
        raise Invalid(
            use.path, f"This secret belongs to {other}. Use a secret of its own, with another name."
        )
    sent = [use for use in secrets_in(item) if use.purpose is Purpose.RECEIVER]
    # The job may have been started by hand, or its rule may have been deleted since.
    given_to_jobs = names_given_to_jobs(tx) if sent else ()
    for use in sent:
        if use.reference in given_to_jobs:
            raise Invalid(
                use.path, "A job has used this secret. Use a secret of its own, with another name."
            )


def _is_only_turned_off(item: object, old: object) -> bool:
    """An item that an earlier release accepted can always be stopped."""
    is_off = not getattr(item, "enabled", True)
    return is_off and type(old) is type(item) and set(secrets_in(item)) <= set(secrets_in(old))
