"""The one list of what can be wrong with a configuration.

The Overview, `doctor`, `/status`, each item and the `config` commands all show its findings.
To add a warning, write a function that yields it, and add the function to a list below.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

from app.domain.config.snapshot import Config
from app.resources import routing_warnings as routing
from app.resources import value_warnings as values
from app.resources.contact_warnings import (
    channels_without_address,
    contacts_in_shared_places,
    failing_contacts,
)
from app.resources.findings import CONFIGURATION, PROBLEM, Finding, Setup, warning
from app.resources.missing_requirements import unmet_requirements
from app.resources.rota_warnings import (
    gaps_in_rotas,
    named_people_out_of_reach,
    people_out_of_reach,
)
from app.resources.secret_users import forbidden_sharing, secret_users
from app.resources.twilio_warnings import callbacks_out_of_reach
from app.store.runtime import UnitOfWork, transactional

Inspection = Callable[[Setup], Iterable[Finding]]


def _unreadable_items(setup: Setup) -> Iterator[Finding]:
    for (kind, name), item in setup.config.unreadable.items():
        remedy = "Replace or delete it. `tocsin config unreadable` shows what is stored."
        yield Finding(CONFIGURATION, PROBLEM, item.sentence, remedy, kind, name)


def _shared_secrets(setup: Setup) -> Iterator[Finding]:
    """Saving refuses this, but an earlier release or a file may have it."""
    users = chain.from_iterable(secret_users(setup.config).values())
    with_secrets = {(user.kind, user.name) for user in users}
    for kind, name, item in setup.enabled_items():
        if (kind, name) not in with_secrets:
            continue
        for use, other in forbidden_sharing(setup.config, item):
            detail = f"{kind.capitalize()} {name} shares {use.reference} with {other}."
            remedy = "Give each its own secret: anyone who can configure could read this one."
            yield warning(kind, name, detail, remedy)


_OF_SINGLE_ITEMS: tuple[Inspection, ...] = (
    _unreadable_items,
    values.rules_that_never_match,
    values.unknown_severities,
    values.negative_thresholds,
    values.unfilled_placeholders,
)
_OF_THE_WHOLE: tuple[Inspection, ...] = (
    routing.rule_channels,
    routing.escalation_steps,
    routing.fallbacks,
    callbacks_out_of_reach,
    gaps_in_rotas,
    people_out_of_reach,
    failing_contacts,
    channels_without_address,
    contacts_in_shared_places,
    named_people_out_of_reach,
    unmet_requirements,
    _shared_secrets,
    routing.alerts_that_reach_no_one,
    routing.approvals_that_reach_no_one,
    routing.links_that_no_phone_opens,
)


def findings_about(setup: Setup) -> list[Finding]:
    inspections = _OF_SINGLE_ITEMS if setup.is_partial else _OF_SINGLE_ITEMS + _OF_THE_WHOLE
    return list(dict.fromkeys(finding for inspect in inspections for finding in inspect(setup)))


@transactional
def warnings_about_config(work: UnitOfWork, config: Config) -> list[str]:
    return [one.sentence for one in findings_about(Setup(config, work.now(), work))]


def warnings_about_items(
    work: UnitOfWork, config: Config, kind: str, names: Iterable[str]
) -> dict[str, list[str]]:
    """By name."""
    items = {(kind, name) for name in names}
    findings = findings_about(Setup(config, work.now(), work, only=items))
    return {item[1]: [one.sentence for one in findings if one.is_about(item)] for item in items}
