"""Hand one message to one URL through Apprise, in the form that its service needs."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256
from typing import Any, NamedTuple

import apprise
import requests
from apprise import NotifyFormat, NotifyType
from apprise.plugins import custom_json, email, jira, opsgenie, pagerduty
from apprise.utils.parse import parse_urls

from sidecheck.store.outbox import Message

# statuses by which a service rejects the message itself, so retries are useless
_NEVER = ("400", "413", "422")
_IN_PART = "in part"  # a mail server accepted only some of the recipients
_SHORT = 300  # a fallback length, for a service whose limit is lower than Apprise knows
_TITLE_MARKUP = 16  # the characters that Apprise adds when it moves a title into the body


class Trouble(NamedTuple):
    reason: str  # never quotes the URL, which is a secret
    is_final: bool = False


class Target(NamedTuple):
    """A destination with its own queue: one URL, or one of the addresses in a mail URL."""

    url: str
    address: int | None  # its position among the URL's addresses
    name: str  # shown to people; empty for a route's only target

    @property
    def key(self) -> str:
        """A hash that identifies the target, and unlike its URL may be stored."""
        text = self.url if self.address is None else f"{self.url} {self.address}"
        return sha256(text.encode()).hexdigest()[:8]


def _service(url: str) -> Any:
    asset = apprise.AppriseAsset(app_id="Sidecheck", async_mode=False)
    return apprise.Apprise.instantiate(url, asset=asset)


def targets(urls: str) -> list[Target]:
    listed, found = list(dict.fromkeys(parse_urls(urls))), []  # type: ignore[no-untyped-call]
    for number, url in enumerate(listed, 1):
        name = f"URL {number}" if len(listed) > 1 else ""
        with _statuses():
            service = _service(url)
        if not isinstance(service, email.NotifyEmail) or len(service.targets) < 2:
            found.append(Target(url, None, name))
            continue
        for place, (_, address) in enumerate(service.targets):
            found.append(Target(url, place, " in ".join(filter(None, (address, name)))))
    return found


@contextmanager
def _statuses() -> Iterator[list[str]]:
    """Capture the statuses that Apprise only logs. The log is suppressed, since it may quote a URL."""
    found: list[str] = []

    def take(record: logging.LogRecord) -> bool:
        found.extend(re.findall(r"error=(\d{3})\b", record.getMessage()))
        if re.match(r"SMTP recipient .* was refused", record.getMessage()):
            found.append(_IN_PART)
        return False

    log = logging.getLogger("apprise")
    level = log.level
    log.setLevel(logging.WARNING)
    log.addFilter(take)
    try:
        yield found
    finally:
        log.removeFilter(take)
        log.setLevel(level)


def _post(service: Any, message: Message, most: int, tone: str) -> bool:
    """Send a message of at most `most` characters. The text is cut, so that the link stays whole."""
    form, body, link, gap = NotifyFormat.TEXT, message.body, message.link, "\n"
    if service.resolve_format(form) == NotifyFormat.MARKDOWN:
        # Apprise would escape the dots and dashes of a bare link. Teams ignores a single newline.
        form, gap = NotifyFormat.MARKDOWN, "\n\n"
        body, link = body.replace("\n", gap), link and f"[Open the dashboard]({link})"
    room = most - len(message.title) - _TITLE_MARKUP
    tail = gap + link if link and len(link) < room / 2 else ""
    if len(body + tail) > room:
        body = body[: max(0, room - len(tail) - 1)].rstrip() + "…"
    # conversion to HTML may lengthen it again
    service.overflow_mode = apprise.OverflowMode.TRUNCATE
    sender = apprise.Apprise(service, asset=service.asset)
    return bool(sender.notify(body + tail, message.title, NotifyType(tone), body_format=form))


def _close(service: Any, page: str, note: str) -> bool:
    """Close an Opsgenie or Jira alert directly.

    Apprise closes only what its own process opened.
    """
    is_jira = isinstance(service, jira.NotifyJira)
    addresses = jira.JIRA_API_LOOKUP if is_jira else opsgenie.OPSGENIE_API_LOOKUP
    try:
        return requests.post(
            f"{addresses[service.region_name]}/{page}/close",
            params={"identifierType": "alias"},
            json={"source": "Sidecheck", "note": note},
            headers={"Authorization": f"GenieKey {service.apikey}"},
            timeout=service.request_timeout,
            verify=service.verify_certificate,
        ).ok
    except requests.RequestException:
        return False


def _steps(service: Any, message: Message, most: int) -> Iterator[bool]:
    """Send a message, and yield each request's success. A pager only gets pages opened and closed."""
    if isinstance(service, pagerduty.NotifyPagerDuty):
        service.action = pagerduty.PagerDutyAction.MAP
        for tone, pages in (("failure", message.opens), ("success", message.closes)):
            for page in pages:
                service.dedup = page
                yield _post(service, message, most, tone)
    elif isinstance(service, opsgenie.NotifyOpsgenie | jira.NotifyJira):
        for page in message.opens:
            service.alias = page
            yield _post(service, message, most, "failure")
        for page in message.closes:
            yield _close(service, page, message.body)
    else:
        if isinstance(service, custom_json.NotifyJSON):
            service.payload_extras["incidents"] = list(message.incidents) if most > _SHORT else []
        yield _post(service, message, most, message.tone)


def deliver(target: Target, message: Message) -> Trouble | None:
    with _statuses() as statuses:
        service = _service(target.url)
        if service is None:
            return Trouble("it holds a URL that Apprise does not know")
        if target.address is not None:
            service.targets = [service.targets[target.address]]
            if target.address:  # CC and BCC go only with the first address
                service.cc, service.bcc = set(), set()
        for most in (service.body_maxlen, min(service.body_maxlen, _SHORT)):
            statuses.clear()
            if all(_steps(service, message, most)):
                return None
            if not statuses:
                return Trouble(f"{service.service_name} could not be reached, or refused it")
            if statuses[-1] == _IN_PART:
                return Trouble("the mail server refused some of its addresses", is_final=True)
            if statuses[-1] not in _NEVER:
                break
    return Trouble(f"{service.service_name} answered {statuses[-1]}", statuses[-1] in _NEVER)
