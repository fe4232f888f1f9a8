"""What the pages behind links have in common. Their address is their credential."""

import secrets

from flask import Response, make_response, render_template

LARGEST_FORM = 4096


def link_page(template: str, status: int, **values: object) -> Response:
    nonce = secrets.token_urlsafe()
    response = make_response(render_template(template, nonce=nonce, **values), status)
    response.headers.update(
        {
            "Content-Security-Policy": (
                f"default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}';"
                " form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
            ),
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
            "X-Robots-Tag": "noindex",
        }
    )
    return response
