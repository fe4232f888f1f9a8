from marshmallow import fields

from api.context import actor, runtime
from api.v1.common import resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.access.roles import Permission
from app.fields import doc
from app.paging import View
from app.sources.service import sources

blueprint = resource_blueprint("sources", "Senders, each with its own hook.")

_CONFIGURERS_ONLY = doc("Shown only with the configure permission.")
routes = ConfigurationRoutes(
    blueprint,
    sources,
    details={
        "hook_path": fields.String(metadata=_CONFIGURERS_ONLY),
        "signing_secret": fields.String(metadata=_CONFIGURERS_ONLY),
    },
)


@blueprint.route("/<name:name>/rotate", methods=["POST"])
@blueprint.needs(Permission.CONFIGURE, 404)
@routes.answers_with_item()
def rotate_source(name: str) -> View:
    """Replace a source's token and signing secret. The old ones stop working at once."""
    return sources.rotate(runtime(), actor(), name)
