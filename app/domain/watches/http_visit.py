"""One probe of a URL: which request comes next, and what the answers mean."""

import re
from datetime import datetime, timedelta
from urllib.parse import quote, unquote, urldefrag, urljoin, urlsplit

from app.base.domain_names import ascii_url
from app.base.durations import format_duration, format_elapsed
from app.base.egress.messages import ADDRESS_REFUSED, BodyReader, Head, Response
from app.base.egress.policy import Refused, destination_of
from app.domain.watches.check import DOWN, UP, Answer
from app.domain.watches.check_kinds import HttpCheck
from app.domain.watches.text_search import TextSearch

MOST_REDIRECTS = 10
LONGEST_LOCATION = 8192

# 304 is the answer to a conditional request.
_REDIRECTS = frozenset(range(300, 400)) - {304}
_ENCODED_LETTERS = re.compile(r"(?:%[89a-fA-F][0-9a-fA-F])+")
_NEEDS_ENCODING = re.compile(r"[\x00-\x20\x7f\\]")


def redirect_target(url: str, location: str) -> str:
    """The URL that a Location header leads to. Raises Refused if it cannot be probed."""
    if len(location) > LONGEST_LOCATION:
        raise Refused("It is too long.")
    # Servers send spaces and backslashes, and browsers accept them.
    path, mark, query = location.partition("?")
    location = path.replace("\\", "/") + mark + query
    location = _NEEDS_ENCODING.sub(lambda found: quote(found[0]), location)
    try:
        parts = urlsplit(urljoin(url, location))
        without_login = parts.netloc.rpartition("@")[2]
        # Go's servers percent-encode an internationalised host.
        place = _ENCODED_LETTERS.sub(lambda found: unquote(found[0]), without_login)
        target = ascii_url(parts._replace(netloc=place, fragment="").geturl())
    except ValueError:
        raise Refused("Its host or port is not valid.") from None
    destination_of(target)
    return target


class Visit:
    def __init__(self, check: HttpCheck, target: str) -> None:
        self.check = check
        self.url = urldefrag(ascii_url(target)).url
        # Once it has left, another server chooses the URL, even if that leads back.
        self.has_left_origin = False
        self._origin = destination_of(self.url)
        self._earlier_urls: list[str] = []
        self._elapsed = timedelta()
        self._certificate_expires_at: datetime | None = None
        self._search: TextSearch | None = None

    def reader_for(self, head: Head) -> BodyReader | None:
        """Only the body of the last answer is read, and only if its status is right."""
        text = self.check.expect_text
        if text is None or self._is_followed(head.status) or not self._is_expected(head.status):
            return None
        self._search = TextSearch(text, head.content_type)
        return self._search.read

    def take(self, response: Response) -> Answer | None:
        """The result of the probe, or None if `url` must be requested next."""
        if response.failure == ADDRESS_REFUSED:
            return self._answer(DOWN, f"{response.failure}: {response.detail}")
        if response.failure is not None:
            return self._answer(DOWN, response.failure)
        self._elapsed += response.elapsed
        # Another host's certificate must not be reported as the target's.
        if self._certificate_expires_at is None and self._is_at_first_host:
            self._certificate_expires_at = response.certificate_expires_at
        status = f"HTTP {response.status}"
        if self._is_followed(response.status):
            problem = self._follow(response.location)
            return None if problem is None else self._answer(DOWN, f"{status}, but {problem}")
        if not self._is_expected(response.status):
            return self._answer(DOWN, status, self._elapsed)
        if problem := self._problem_with_body(response) or self._problem_with_time():
            return self._answer(DOWN, f"{status}, but {problem}", self._elapsed)
        return self._answer(UP, status, self._elapsed)

    @property
    def _is_at_first_host(self) -> bool:
        return destination_of(self.url).host == self._origin.host

    def _is_followed(self, status: int) -> bool:
        is_redirect = status in _REDIRECTS and status not in self.check.expect_status
        return is_redirect and self.check.follow_redirects

    def _is_expected(self, status: int) -> bool:
        return status in (self.check.expect_status or range(200, 400))

    def _follow(self, location: str) -> str | None:
        """Move on to that location, or else say why not."""
        if not location:
            return "it has no Location header"
        try:
            target = redirect_target(self.url, location)
        except Refused:
            return "its Location is not a usable http or https URL"
        if target in (*self._earlier_urls, self.url):
            return f"it redirects in a loop, back to {_without_query(target)}"
        if len(self._earlier_urls) == MOST_REDIRECTS:
            return f"there are more than {MOST_REDIRECTS} redirects"
        self._earlier_urls.append(self.url)
        self.url = target
        self.has_left_origin = self.has_left_origin or destination_of(target) != self._origin
        return None

    def _problem_with_body(self, response: Response) -> str | None:
        search = self._search
        if self.check.expect_text is None or (search and search.is_found):
            return None
        if search and search.is_at_limit:
            return "the first 1 MiB of the body lacks the expected text"
        if response.is_body_incomplete:
            return "the body could not be read as far as the expected text"
        return "the body lacks the expected text"

    def _problem_with_time(self) -> str | None:
        limit = self.check.max_response_time
        if limit is None or self._elapsed <= limit:
            return None
        return f"it took {format_elapsed(self._elapsed)}, and the limit is {format_duration(limit)}"

    def _answer(self, result: str, detail: str, elapsed: timedelta | None = None) -> Answer:
        if self._earlier_urls:
            hop = f"redirect {len(self._earlier_urls)}, to {_without_query(self.url)}"
            if self.has_left_origin and self.check.headers:
                hop += ", without the check's headers"
            detail += f" ({hop})"
        return Answer(result, detail, None, self._certificate_expires_at, elapsed)


def _without_query(url: str) -> str:
    """A redirect's query often holds a session or a signature."""
    return url.partition("?")[0]
