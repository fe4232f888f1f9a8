from api.v1.common import resource_blueprint
from api.v1.configuration import ConfigurationRoutes
from app.jobs.code_sources import projects, workspaces

workspaces_blueprint = resource_blueprint("workspaces", "OpenTofu configurations.")
ConfigurationRoutes(workspaces_blueprint, workspaces)

projects_blueprint = resource_blueprint("projects", "Ansible playbooks and their inventory.")
ConfigurationRoutes(projects_blueprint, projects)
