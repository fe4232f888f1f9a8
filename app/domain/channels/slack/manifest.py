"""The description from which Slack creates Tocsin's app."""

from ipaddress import ip_address
from urllib.parse import urlsplit

from app.base.fields import JsonObject

ACTIONS_PATH = "/hook/slack/actions"

_PRIVATE_ENDINGS = (".localhost", ".local", ".internal", ".lan", ".home.arpa")


def can_slack_reach(public_url: str) -> bool:
    """Judged by the address alone. Slack calls only public https addresses."""
    address = urlsplit(public_url)
    host = address.hostname or ""
    try:
        is_public = ip_address(host).is_global
    except ValueError:
        is_public = "." in host and not host.endswith(_PRIVATE_ENDINGS)
    return is_public and address.scheme == "https"


def manifest_for(public_url: str) -> JsonObject:
    settings: JsonObject = {"socket_mode_enabled": False, "token_rotation_enabled": False}
    if can_slack_reach(public_url):
        settings["interactivity"] = {"is_enabled": True, "request_url": public_url + ACTIONS_PATH}
    return {
        "display_information": {"name": "Tocsin", "description": "Alerts from Tocsin."},
        "features": {
            "bot_user": {"display_name": "Tocsin", "always_online": True},
            # Direct messages arrive in this tab.
            "app_home": {"messages_tab_enabled": True, "messages_tab_read_only_enabled": True},
        },
        "oauth_config": {"scopes": {"bot": ["chat:write", "chat:write.public"]}},
        "settings": settings,
    }
