"""Runs `tocsin` in this process."""

import json
import shlex
import threading
from contextlib import contextmanager
from pathlib import Path
from textwrap import dedent

from click.testing import CliRunner
from werkzeug.serving import WSGIRequestHandler, make_server

from tocsin.cli import main


class CommandLine:
    def __init__(self, **environment):
        self.environment = {"no_proxy": "*", **environment}

    def run(self, words, *more, code=0, **options):
        arguments = [*shlex.split(words), *map(str, more)]
        result = CliRunner(env=self.environment).invoke(
            main, arguments, catch_exceptions=False, prog_name="tocsin", **options
        )
        assert code in (None, result.exit_code), result.output
        return result

    def __call__(self, words, *more, **options):
        """Standard output and standard error, together."""
        return self.run(words, *more, **options).output

    def json(self, words, *more, **options):
        return json.loads(self.run(words, *more, "--json", **options).stdout)


def write(name, text):
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text).lstrip("\n"))
    return path


class _Quiet(WSGIRequestHandler):
    def log(self, *args):
        pass


@contextmanager
def serving(world):
    def application(*request):
        return world.app(*request)

    server = make_server("127.0.0.1", 0, application, threaded=True, request_handler=_Quiet)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield f"http://127.0.0.1:{server.port}"
    server.shutdown()
    server.server_close()
