import pytest
import trustme
from hypothesis import HealthCheck, settings

from app.base.logs import configure_logging
from tests.support.command_line import CommandLine, serving
from tests.support.instance import Instance
from tests.support.programs import OPENTOFU
from tests.support.receiver import Receiver
from tests.support.servers import running_postgres
from tests.support.world import World, prepare_template
from tocsin.local.programs import installed

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--write-schema-fixture", action="store_true", help="Write tests/schemas/.")
    parser.addoption("--effort", type=int, default=1, help="Multiplies bad_input's examples.")
    parser.addoption("--faults", type=int, help="Of the campaign. By default, one of each kind.")
    parser.addoption("--slow-faults", action="store_true", help="Adds those that last minutes.")
    parser.addoption("--only-fault", action="append", default=[], help="By name. It can repeat.")
    parser.addoption("--alerts", type=int, default=5000, help="The least that the campaign sends.")
    parser.addoption("--campaign-seed", type=int, default=1)


def pytest_collection_modifyitems(items):
    """Tests of real processes mostly wait, so they go first, while other workers compute."""
    items.sort(key=lambda item: item.path.parent.name not in ("e2e", "faults"))


@pytest.fixture(autouse=True)
def _logging():
    configure_logging("info")


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(scope="session")
def template(postgres):
    return prepare_template(postgres)


@pytest.fixture(scope="session")
def authority():
    return trustme.CA()


@pytest.fixture(scope="session")
def ca_bundle(authority, tmp_path_factory):
    path = tmp_path_factory.mktemp("authority") / "ca.pem"
    authority.cert_pem.write_to_path(path)
    return path


@pytest.fixture
def world(postgres, template, ca_bundle, tmp_path):
    name = postgres.new_database(template)
    (tmp_path / "secrets").mkdir()
    world = World(
        database_url=postgres.url_of(name),
        secrets_dir=tmp_path / "secrets",
        jobs_dir=tmp_path / "jobs",
        tofu_binary=str(installed(OPENTOFU) / "tofu"),
        ca_bundle=ca_bundle,
        egress_allow="127.0.0.0/8,::1",
    )
    yield world
    world.close()
    postgres.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture
def receiver(authority):
    started = Receiver(authority).start()
    yield started
    started.stop()


@pytest.fixture
def hook(world):
    """A generic source named prod."""
    return world.source()


@pytest.fixture
def ops(world, receiver):
    """A channel named ops that gets every alert."""
    return world.channel(receiver)


@pytest.fixture
def pager(world, receiver):
    """A channel named pager that gets critical alerts and approval links."""
    return world.channel(receiver, "pager", min_severity="critical", approvals=True)


@pytest.fixture
def cli(world, tmp_path, monkeypatch):
    """The command line, talking to `world` over HTTP, from the test's folder."""
    monkeypatch.chdir(tmp_path)
    with serving(world) as url:
        yield CommandLine(TOCSIN_URL=url, TOCSIN_TOKEN=world.token, TOCSIN_DATA_DIR=str(tmp_path))


@pytest.fixture
def offline(tmp_path, monkeypatch):
    """The command line with no server, from the test's folder."""
    monkeypatch.chdir(tmp_path)
    return CommandLine(TOCSIN_URL=None, TOCSIN_TOKEN=None, TOCSIN_DATA_DIR=str(tmp_path))


@pytest.fixture
def new_instance(tmp_path, ca_bundle):
    """Makes a `tocsin up` that may deliver to the test's receiver. It is not started yet."""
    instances = []

    def make(folder=tmp_path, **options):
        defaults = {"ca_bundle": ca_bundle, "egress_allow": "127.0.0.1", "sweep_interval": "500ms"}
        instances.append(Instance(folder, **{**defaults, **options}))
        return instances[-1]

    yield make
    for instance in instances:
        instance.stop()
        print(instance.output)
