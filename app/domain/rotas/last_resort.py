"""Who is paged when an alert must go to every channel, but all of them are only for contacts."""

from datetime import timedelta

from app.domain.policies.plan import PERSON, ROTA, Plan, planned_steps
from app.domain.rotas.roster import Roster

EVERYONE_AFTER = timedelta(minutes=10)


def last_resort(roster: Roster) -> Plan:
    """Whoever is on call for any rota, and then everyone."""
    everyone, rotas = sorted(roster.people), list(roster.timetables)
    if rotas:
        steps = planned_steps([(timedelta(), {ROTA: rotas}), (EVERYONE_AFTER, {PERSON: everyone})])
    else:
        steps = planned_steps([(timedelta(), {PERSON: everyone})])
    return Plan("last resort", steps)
