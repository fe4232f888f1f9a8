"""Builds the Flask application."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

from flask import Flask
from flask.json.provider import DefaultJSONProvider
from flask_smorest import Api
from flask_swagger_ui import get_swaggerui_blueprint

from api import acknowledge_page, approval_page, health, hooks, metrics, pings, twilio_callbacks, v2
from api.config_schema import config_schema
from api.console.factory import mount_console
from api.converters import CONVERTERS, IdConverter, NameConverter
from api.errors import register_error_handlers
from api.request_ids import identify_requests
from api.v1 import BLUEPRINTS
from app.domain.rules.model import RULE_ACTIONS
from app.domain.runbooks.run import STORED_ACTIONS
from app.domain.runbooks.steps import STEP_ACTIONS
from app.intake.hooks import Intake
from app.reports.status import VERSION
from app.store.runtime import Runtime

DOCS_PATH = "/api/docs"
SPEC_PATH = "/api/openapi.json"

_OPEN_BLUEPRINTS = (hooks.blueprint, pings.blueprint, health.blueprint, metrics.blueprint)


class _Application(Flask):
    def ensure_sync(self, func: Callable[..., Any]) -> Callable[..., Any]:
        # Nothing here is async, and Flask would ask nine times in each request.
        return func


def build_app() -> Flask:
    """The routes and their description. It starts nothing, so it can be built before a fork."""
    app = _Application("tocsin", static_folder=None)
    app.config.update(
        API_TITLE="Tocsin",
        API_VERSION=VERSION,
        OPENAPI_VERSION="3.1.0",
        OPENAPI_URL_PREFIX="/",
        OPENAPI_JSON_PATH=SPEC_PATH,
    )
    app.json = JsonProvider(app)
    app.url_map.converters.update(CONVERTERS)

    api = Api(app)
    api.register_converter(NameConverter, lambda _: {"type": "string"})
    api.register_converter(IdConverter, lambda _: {"type": "integer"})
    for scheme, description in (("token", "An API token."), ("hook_token", "A source's token.")):
        details = {"type": "http", "scheme": "bearer", "description": description}
        api.spec.components.security_scheme(scheme, details)
    for schema in dict.fromkeys(
        RULE_ACTIONS.schemas + STEP_ACTIONS.schemas + STORED_ACTIONS.schemas
    ):
        api.spec.components.schema(schema.__name__.removesuffix("Schema"), schema=schema)
    for blueprint in (*_OPEN_BLUEPRINTS, *BLUEPRINTS):
        api.register_blueprint(blueprint)

    # Swagger UI would otherwise send the document's address to an online validator.
    offline = {"app_name": "Tocsin API", "validatorUrl": None, "layout": "BaseLayout"}
    app.register_blueprint(get_swaggerui_blueprint(DOCS_PATH, SPEC_PATH, config=offline))
    for module in (approval_page, acknowledge_page, twilio_callbacks):
        app.register_blueprint(module.blueprint)
    for undescribed in v2.BLUEPRINTS:
        app.register_blueprint(undescribed)
    app.add_url_rule("/api/config.schema.json", "config_schema", config_schema)
    register_error_handlers(app)
    identify_requests(app)
    metrics.measure_requests(app)
    return app


def attach_runtime(app: Flask, runtime: Runtime, is_broker_up: Callable[[], bool]) -> None:
    app.extensions["tocsin.runtime"] = runtime
    app.extensions["tocsin.is_broker_up"] = is_broker_up
    app.extensions["tocsin.intake"] = Intake(runtime)
    mount_console(app, runtime)
    app.extensions["tocsin.console"].extensions["tocsin.is_broker_up"] = is_broker_up


class JsonProvider(DefaultJSONProvider):
    sort_keys = False

    @staticmethod
    def default(value: Any) -> Any:
        # Flask's own choice is the date format of HTTP headers.
        if isinstance(value, datetime):
            return value.isoformat()
        return DefaultJSONProvider.default(value)
