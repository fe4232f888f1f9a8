"""Writes shifts in the iCalendar format."""

from datetime import datetime, timedelta

from icalendar import Calendar, Event, vDuration

from app.domain.matching.fields import digest_of_values
from app.rotas.service import ShiftView

REFRESH_EVERY = timedelta(hours=1)


def calendar_of(person: str, shifts: list[ShiftView], now: datetime, public_url: str) -> bytes:
    calendar = Calendar()
    calendar.add("version", "2.0")
    calendar.add("prodid", "-//Tocsin//Rotas//EN")
    calendar.add("x-wr-calname", f"On call: {person}")
    calendar.add("refresh-interval", vDuration(REFRESH_EVERY), parameters={"value": "DURATION"})
    for shift in shifts:
        calendar.add_component(_event_of(shift, now, public_url))
    return bytes(calendar.to_ical())


def _event_of(shift: ShiftView, now: datetime, public_url: str) -> Event:
    event = Event()
    identity = [public_url, shift["rota"], shift["person"], shift["starts_at"].isoformat()]
    event.add("uid", digest_of_values(identity))
    event.add("dtstamp", now)
    event.add("dtstart", shift["starts_at"])
    event.add("dtend", shift["ends_at"])
    event.add("summary", f"On call for {shift['rota']}")
    event.add("description", f"{shift['person']} is {shift['reason']}.")
    event.add("url", f"{public_url}/rotas/{shift['rota']}")
    # Being on call does not make someone unavailable for meetings.
    event.add("transp", "TRANSPARENT")
    return event
