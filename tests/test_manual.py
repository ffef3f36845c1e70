"""The manual's reference agrees with the code, and its links lead somewhere."""

import inspect
import re
import shlex
import tomllib
from functools import cache

import click
import msgspec
import pytest

import wearline
from tests.support.servers import ROOT
from wearline.cli import main
from wearline.config import settings

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
FLAG = re.compile(r"(?<![\w-])--[a-z][\w-]*")
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def sections(page):
    """The text under each heading."""
    parts = re.split(r"^#+ (.*)\n", BLOCK.sub("", page.read_text("utf-8")), flags=re.M)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def reference(name):
    return sections(ROOT / "docs" / "reference" / f"{name}.md")


@cache
def flags():
    """By command, with those of its subcommands."""
    context, found = click.Context(main), {}
    for name in main.list_commands(context):
        command = main.get_command(context, name)
        family = [command, *getattr(command, "commands", {}).values()]
        found[name] = {"--help", *(flag for one in family for option in one.params for flag in option.opts)}
    return found


def test_every_command_has_a_section_that_names_only_its_options():
    described = {
        heading.strip("`").removeprefix("wearline "): text
        for heading, text in reference("commands").items()
        if heading.startswith("`wearline")
    }
    assert described.keys() == flags().keys()
    for name, text in described.items():
        assert set(FLAG.findall(text)) <= flags()[name], name


@pytest.mark.parametrize("heading", ["History", "Files", "Costs", "Sensors", "Lives"])
def test_shared_options_are_listed_with_exactly_the_commands_that_take_them(heading):
    text = reference("commands")[heading]
    listed, options = re.findall(r"`(\w+)`", text.partition(".")[0]), set(FLAG.findall(text))
    assert set(listed) == {name for name, taken in flags().items() if options <= taken}


@every_page
def test_the_commands_in_the_examples_have_those_options(page):
    text = page.read_text("utf-8").replace("\\\n", "")
    for line in re.findall(r"^(?: {4}|\$ )?wearline (.*)", text, re.M):
        name, *words = shlex.split(line, comments=True)
        assert {word for word in words if FLAG.fullmatch(word)} <= flags()[name], line


@every_page
def test_the_settings_in_the_examples_load(page, tmp_path):
    for language, text in BLOCK.findall(page.read_text("utf-8")):
        if language == "toml":
            (tmp_path / "wearline.toml").write_text(text, "utf-8")
            assert settings.load_settings(tmp_path / "wearline.toml") != settings.Settings()


SECTIONS = {
    "Top level": settings.Settings,
    "`[policy]`": settings.PolicySettings,
    "`[[components]]`": settings.ComponentSettings,
    "`[signals.NAME]`": settings.SignalSettings,
    "Logins": settings.Login,
    "`[mqtt]`": settings.MqttSettings,
    "`[kafka]`": settings.KafkaSettings,
    "`[redis]`": settings.RedisSettings,
    "`[[webhook]]` and `[[alertmanager]]`": settings.Receiver,
    "`[history]`": settings.HistorySettings,
    "`[limits]`": settings.Limits,
    "`[files]`": settings.FileSettings,
}


@pytest.mark.parametrize(("heading", "kind"), SECTIONS.items())
def test_each_section_of_the_settings_has_exactly_its_keys_and_their_defaults(heading, kind):
    keys = dict(re.findall(r"`([a-z][a-z_]*)(?: = (.*?))?`", reference("settings")[heading]))
    elsewhere = set(getattr(kind.__base__, "__struct_fields__", ()))  # a login's keys, or the policy's
    if kind is settings.Settings:
        elsewhere = {re.match(r"`\[+(\w+)", one)[1] for one in SECTIONS if one.startswith("`")}
        elsewhere -= {"webhook", "alertmanager"}
        del keys["silent"]  # the alert
    fields = [field for field in msgspec.structs.fields(kind) if field.name not in elsewhere]
    assert keys.keys() == {field.name for field in fields}
    for field in fields:
        if keys[field.name] or (field.default and isinstance(field.default, str | int | float)):
            assert tomllib.loads(f"value = {keys[field.name]}")["value"] == field.default


def test_the_python_page_has_every_public_name_with_its_arguments_and_members():
    rows = dict(re.findall(r"^\| `(.*?)` \| (.*) \|", reference("python")["Python"], re.M))
    assert {row.partition("(")[0] for row in rows} == set(wearline.__all__) - {"WearlineError"}
    for row, text in rows.items():
        name, _, arguments = row.removesuffix(")").partition("(")
        thing = getattr(wearline, name)
        if arguments:
            parameters = [one for one in inspect.signature(thing).parameters if one != "keywords"]
            assert parameters == arguments.split(", ")
        else:
            assert set(re.findall(r"`(\w+)[(`]", text)) <= {*dir(thing), *inspect.get_annotations(thing)}


def anchors(page):
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in sections(page)}


@every_page
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_pages_that_other_files_name_exist():
    folders = ("worker", "training", "simulators", "deploy", "examples", "tests")
    files = [path for folder in folders for path in (ROOT / folder).rglob("*") if path.is_file()]
    named = {
        (path, page.decode())
        for path in files
        if path.suffix != ".pyc"
        for page in re.findall(rb"(?<![\w/])docs/[\w/-]+\.md", path.read_bytes())
    }
    assert named and not [(path, page) for path, page in named if not (ROOT / page).exists()]


def test_the_readme_leads_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+)", PAGES[0].read_text("utf-8"))}
    assert set(PAGES[1:]) <= linked


def test_the_changelog_and_the_deployment_have_the_projects_version():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["version"]
    assert list(sections(ROOT / "CHANGELOG.md"))[1] == version
    assert f"image: wearline:{version} " in (ROOT / "deploy/kubernetes/worker.yaml").read_text("utf-8")
