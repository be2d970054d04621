"""The manual's links resolve, and its commands and configs are ones that the product takes."""

import re
import shlex
import textwrap
from pathlib import Path

import pytest
import typer

from depthgate_daemon.cli.main import build_app
from depthgate_daemon.config import load_config

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")), ROOT / "pipeline/depthgate/models/README.md"]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.DOTALL | re.MULTILINE)
CLI = typer.main.get_command(build_app())

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return BLOCK.sub("", page.read_text())


def blocks(page, *languages):
    return [textwrap.dedent(code) for language, code in BLOCK.findall(page.read_text()) if language in languages]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command_of(line):
    """The command that a line names, and the words after it."""
    command, words = CLI, shlex.split(line, comments=True)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        command = command.commands[words.pop(0)]
    return command, words


@each_page
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_the_code_names_exist():
    folders = ("pipeline", "adapters", "evaluation", "daemon", "deploy")
    files = [file for folder in folders for file in (ROOT / folder).rglob("*")]
    texts = [file.read_text() for file in files if file.suffix in (".py", ".md", ".yml", ".yaml", ".toml", ".js")]
    assert [name for name in re.findall(r"docs/[\w/-]+\.md", "\n".join(texts)) if not (ROOT / name).exists()] == []


@each_page
def test_commands_parse(page):
    """One in a block must be complete. One in a sentence may have placeholders, or leave arguments out."""
    for code in blocks(page, "sh"):
        for line in re.findall(r"(?:^|\$\(|/bin/|scripts/)depthgate ((?:'.*?'|[^)\n])*)", code, re.MULTILINE):
            command, words = command_of(line)
            command.make_context(command.name, words)
    for line in re.findall(r"`depthgate\s([^`]*)`", prose(page)):
        command, words = command_of(line)
        known = {"--help", *(name for option in command.params for name in (*option.opts, *option.secondary_opts))}
        assert {word for word in words if word.startswith("--")} <= known, line


@each_page
def test_configs_load(page, tmp_path):
    for code in blocks(page, "toml"):
        if not code.startswith("[project"):
            (tmp_path / "config.toml").write_text(code)
            load_config(tmp_path / "config.toml")
