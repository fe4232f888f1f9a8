"""What Slack's answers mean. It refuses with a 200 that says `"ok": false`."""

import re

from app.base.egress.messages import Response
from app.domain.channels.http import value_in
from app.domain.messages.model import Failure

_ERROR_CODE = re.compile(r"[a-z_]{1,50}")
_BODY_ERRORS = {
    "invalid_arguments",
    "invalid_blocks",
    "invalid_blocks_format",
    "msg_blocks_too_long",
    "msg_too_long",
}
_TEMPORARY_ERRORS = {
    "fatal_error",
    "internal_error",
    "rate_limited",
    "ratelimited",
    "request_timeout",
    "service_unavailable",
}
# The next attempt posts a new message instead.
_THREAD_ERRORS = {
    "cannot_reply_to_message",
    "cant_update_message",
    "edit_window_closed",
    "invalid_thread_ts",
    "message_not_found",
    "restricted_action_non_threadable_channel",
    "restricted_action_thread_locked",
    "thread_not_found",
}
# A new room may have taken its name, so the next attempt goes by that name.
_ROOM_ERRORS = {"channel_not_found", "is_archived", "is_inactive"}
# The member who pressed a button has left the room.
_MEMBER_ERROR = "user_not_in_channel"

_NEW_TOKEN = "Store the app's current Bot User OAuth Token"
_ARCHIVED = "The Slack channel is archived. Unarchive it, or choose another"
_ADVICE = {
    "account_inactive": f"The app was removed from the workspace. {_NEW_TOKEN}",
    "channel_not_found": "Check the name or ID. If the channel is private, invite the app to it",
    "invalid_auth": _NEW_TOKEN,
    "is_archived": _ARCHIVED,
    "is_inactive": _ARCHIVED,
    "message_not_found": "The message was deleted, so it is posted again",
    "messages_tab_disabled": "Turn on the Messages tab in the app's App Home",
    "missing_scope": "Give the app the scopes in Tocsin's manifest, and install it again",
    "not_allowed_token_type": _NEW_TOKEN,
    "not_authed": _NEW_TOKEN,
    "not_in_channel": "Invite the app to the Slack channel",
    "restricted_action": "The workspace's settings do not let the app post there",
    "token_expired": _NEW_TOKEN,
    "token_revoked": _NEW_TOKEN,
}


def refusal_in(response: Response) -> Failure | None:
    if value_in(response, "ok") is not False:
        return None
    code = str(value_in(response, "error"))
    reason = f"Slack refused it: {code}" if _ERROR_CODE.fullmatch(code) else "Slack refused it"
    return Failure(
        f"{reason}. {_ADVICE[code]}" if code in _ADVICE else reason,
        retry_after=response.retry_after,
        is_about_message=code in (*_BODY_ERRORS, *_THREAD_ERRORS, _MEMBER_ERROR),
        is_body_refused=code in _BODY_ERRORS,
        is_permanent=code not in _TEMPORARY_ERRORS | _THREAD_ERRORS,
        is_thread_gone=code in _THREAD_ERRORS | _ROOM_ERRORS,
    )
