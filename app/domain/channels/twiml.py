"""What a Twilio call says, in Twilio's XML."""

ACKNOWLEDGE_KEY = "1"

_OFFER = f"Press {ACKNOWLEDGE_KEY} to acknowledge."
_SECONDS_FOR_KEY = 10


def speech(words: str, *, times: int = 1, key_url: str | None = None) -> str:
    """Say the words. With `key_url`, offer a key, and post the one that is pressed there."""
    # Only an installation that makes calls loads it.
    from twilio.twiml.voice_response import VoiceResponse  # type: ignore[import-untyped]

    # XML cannot hold the others, even escaped.
    words = "".join(filter(str.isprintable, words))
    response = VoiceResponse()
    if key_url is None:
        response.say(words, loop=times)
    else:
        gather = response.gather(action=key_url, num_digits=1, timeout=_SECONDS_FOR_KEY)
        gather.say(f"{words} {_OFFER}", loop=times)
        response.say("Nothing was acknowledged. Goodbye.")
    return str(response)
