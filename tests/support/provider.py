"""An OpenID Connect provider on loopback, over TLS. It insists on the client's secret and PKCE."""

import hashlib
import json
import secrets
import time
from base64 import b64encode, urlsafe_b64encode
from urllib.parse import parse_qsl, urlencode, urlsplit

from joserfc import jwt
from joserfc.jwk import KeySet, RSAKey

CLIENT, SECRET = "tocsin", "the-client-secret"


def new_key():
    return RSAKey.generate_key(2048, {"kid": "only"})


class Provider:
    def __init__(self, receiver):
        self.url = receiver.url
        self.signing_key = self._key = new_key()
        self.user_info = {}
        self._codes = {}
        receiver.answer = self._answer

    def authorize(self, asked, **claims):
        """Where it sends the browser back to, once the person has proved who they are."""
        assert asked.startswith(f"{self.url}/authorize?")
        query, code, now = dict(parse_qsl(urlsplit(asked).query)), secrets.token_hex(), time.time()
        usual = {"iss": self.url, "aud": CLIENT, "iat": int(now), "exp": int(now) + 60}
        self._codes[code] = query, {**usual, "nonce": query["nonce"], **claims}
        return f"{query['redirect_uri']}?{urlencode({'code': code, 'state': query['state']})}"

    def _answer(self, received):
        documents = {
            "/.well-known/openid-configuration": {
                "issuer": self.url,
                "authorization_endpoint": f"{self.url}/authorize",
                "token_endpoint": f"{self.url}/token",
                "userinfo_endpoint": f"{self.url}/userinfo",
                "jwks_uri": f"{self.url}/keys",
                "id_token_signing_alg_values_supported": ["RS256"],
            },
            "/keys": KeySet([self._key]).as_dict(private=False),
            "/userinfo": self.user_info,
        }
        body = self._tokens(received) if received.path == "/token" else documents[received.path]
        return 400 if "error" in body else 200, {}, json.dumps(body).encode()

    def _tokens(self, received):
        form = dict(parse_qsl(received.raw.decode()))
        query, claims = self._codes.pop(form["code"], ({}, {}))
        digest = hashlib.sha256(form["code_verifier"].encode()).digest()
        login = f"Basic {b64encode(f'{CLIENT}:{SECRET}'.encode()).decode()}"
        if received.headers["Authorization"] != login:
            return {"error": "invalid_client"}
        if query.get("code_challenge") != urlsafe_b64encode(digest).decode().rstrip("="):
            return {"error": "invalid_grant"}
        id_token = jwt.encode({"alg": "RS256", "kid": "only"}, claims, self.signing_key)
        return {"token_type": "Bearer", "access_token": secrets.token_hex(), "id_token": id_token}
