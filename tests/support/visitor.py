"""Someone using the console with cookies and forms, but no browser."""

import re
from urllib.parse import urlsplit


class Visitor:
    def __init__(self, world, address="127.0.0.1"):
        self.world = world
        self.client = world.app.test_client()
        self.client.environ_base["REMOTE_ADDR"] = address

    def get(self, url, **options):
        return self.client.get(_path_of(url), **options)

    def text(self, url):
        page = self.get(url)
        assert page.status_code == 200, (url, page.text)
        return page.text

    def post(self, url, fields=None, **options):
        """With the CSRF token that any of their pages would carry."""
        page = self.get("/account", follow_redirects=True).text
        return self.client.post(_path_of(url), data=csrf_of(page) | (fields or {}), **options)

    def signed_in_as(self, role, name=None):
        user = self.world.post("/users", {"name": name or role, "role": role})
        self.id = user["id"]
        assert self.post(user["link"]).status_code == 303
        return self

    def sign_in(self, name, password, query=""):
        return self.post(f"/sign-in{query}", {"name": name, "password": password})

    @property
    def is_signed_in(self):
        return self.get("/account").status_code == 200


def csrf_of(page):
    return {"csrf": re.search(r'name="csrf" value="(.+?)"', page)[1]}


def _path_of(url):
    return urlsplit(url)._replace(scheme="", netloc="").geturl()
