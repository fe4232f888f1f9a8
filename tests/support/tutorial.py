"""A reader of docs/tutorial.md, who types its commands into one shell and has a phone."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import requests

from tests.support.instance import Instance
from tests.support.ntfy import running_ntfy

ROOT = Path(__file__).parents[2]
PUBLIC_NTFY = "https://ntfy.sh"
_END = "The block has ended."


@contextmanager
def following_the_tutorial(folder):
    """Starts Tocsin as the page's first command does, but on loopback, as is the ntfy server."""
    page = (ROOT / "docs/tutorial.md").read_text()
    # A channel with no address would send to the public server.
    assert all(PUBLIC_NTFY in line for line in re.findall(r".*kind:? ntfy.*", page))
    instance = Instance(folder, egress_allow="127.0.0.1")
    environment = {
        **instance.environment,
        "TOCSIN_DATA_DIR": str(instance.data),
        "TMPDIR": str(folder),
        "no_proxy": "*",
    }
    with (
        running_ntfy(folder) as ntfy,
        subprocess.Popen(
            ["bash", "-e", "-o", "pipefail"],
            cwd=ROOT,
            env=environment,
            text=True,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ) as shell,
    ):
        reader = Reader(page.replace(PUBLIC_NTFY, ntfy), shell, instance, ntfy)
        assert reader.blocks.pop(0) == ("sh", "scripts/start --lan\n")
        try:
            instance.start()
            yield reader
        finally:
            instance.stop()


class Reader:
    def __init__(self, page, shell, instance, ntfy):
        self.blocks = re.findall(r"^```(\w+)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)
        self.instance = instance
        self._shell, self._ntfy = shell, ntfy

    def types(self, *words):
        """Runs the page's next blocks, one for each word, and checks the output that it shows."""
        for word in words:
            language, commands = self.blocks.pop(0)
            assert language == "sh" and word in commands, commands
            output = self.run(commands)
            if self.blocks and self.blocks[0][0] == "text":
                for line in self.blocks.pop(0)[1].splitlines():
                    assert _without_digits(line) in _without_digits(output), output
        return output

    def run(self, commands):
        self._shell.stdin.write(f"{{\n{commands}\n}} </dev/null\necho; echo '{_END}'\n")
        self._shell.stdin.flush()
        output = ""
        while (line := self._shell.stdout.readline()) != f"{_END}\n":
            assert line, f"These commands failed:\n{commands}\n{output}"
            output += line
        return output.removesuffix("\n")

    def gets(self, variable, words, count=1):
        """Waits for that many messages with these words in their title, and returns the last.

        The shell's `variable` holds the topic.
        """
        topic = self.run(f"printf %s ${variable}")
        deadline = time.monotonic() + 90
        with requests.Session() as session:
            session.trust_env = False
            stream = session.get(f"{self._ntfy}/{topic}/json?since=all", stream=True, timeout=90)
            for message in map(json.loads, stream.iter_lines(chunk_size=None)):
                count -= words in message.get("title", "")
                if count == 0 or time.monotonic() > deadline:
                    break
            stream.close()
        assert count == 0, f"The phone got no message with {words!r}."
        return message


def _without_digits(text):
    """Times and ids differ, and so does the width of a table's columns."""
    return " ".join(re.sub(r"\d\d+", "0", text).split())
