"""The manual's links and files exist, and its commands and requests are ones that Tocsin takes."""

import json
import re
import shlex
from pathlib import Path

import click

from tocsin.cli import main

ROOT = Path(__file__).parents[1]
PAGES = {page: page.read_text() for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]}


def found(pattern, flags=re.MULTILINE):
    matches = [
        (page, one) for page, text in PAGES.items() for one in re.finditer(pattern, text, flags)
    ]
    assert len(matches) > 10
    return matches


def test_every_link_leads_to_a_file_and_its_heading():
    for page, link in found(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)"):
        target = (page.parent / link[1]).resolve() if link[1] else page
        assert target.exists(), (page.name, link[0])
        headings = re.findall(r"^#+ (.*)", PAGES.get(target, ""), re.MULTILINE)
        anchors = [re.sub(r"[^\w -]", "", one).lower().replace(" ", "-") for one in headings]
        assert link[2] in ("", *anchors), (page.name, link[0])


def test_the_contents_list_every_page():
    contents = ROOT / "docs/README.md"
    linked = {contents.parent / one for one in re.findall(r"\]\(([^)#]+)", PAGES[contents])}
    assert set(ROOT.glob("docs/**/*.md")) - linked == {contents}


def test_every_command_has_the_verbs_and_options_shown():
    for page, line in found(r"(?:^|\$ |`|-- |\| )tocsin ([a-z][^`#>|\[\n]*)"):
        words, command = shlex.split(line[1].removesuffix("\\")), main
        while isinstance(command, click.Group) and words and not words[0].startswith("-"):
            command = command.get_command(click.Context(command), words.pop(0))
            assert command is not None, (page.name, line[0])
        if isinstance(command, click.Group) and words:
            command = command.get_command(click.Context(command), "list") or command
        known = {"--help", *(name for one in command.params for name in one.opts)}
        assert {word for word in words if word.startswith("--")} <= known, (page.name, line[0])


def test_every_item_that_is_posted_is_valid_by_itself(offline, tmp_path):
    for page, request in found(r"^POST /api/v1/(\w+)\s+(?=\{[^…\n]*$)"):
        spec, _ = json.JSONDecoder().raw_decode(PAGES[page], request.end())
        if "name" in spec and request[1] != "tokens":
            (tmp_path / page.name).write_text(json.dumps({request[1]: [spec]}))
            assert "valid" in offline("config validate --partial", page.name).lower()


def test_every_file_that_is_named_exists():
    folders = "api|app|benchmarks|client|docs|examples|helm|migrations|scripts|tasks|tests|tocsin"
    missing = [
        (page.name, path[1])
        for page, path in found(rf"(?:^|[`\s])((?:{folders})/[\w./-]*)(?=[`\s])")
        # The changelog also names what has been removed.
        if page.name != "CHANGELOG.md" and not (ROOT / path[1]).exists()
    ]
    assert missing == []
