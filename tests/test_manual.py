"""The README and docs/ against the code: options, settings, variables, columns, examples and links."""

import inspect
import re
import shlex
import tomllib
from pathlib import Path
from typing import Literal, get_args, get_origin

import pytest
import typer
from markdown_it import MarkdownIt

import pipeline
from manifests import schemas
from pipeline.cli import app
from pipeline.settings import SettingsFile

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
REFERENCE = ROOT / "docs/reference.md"
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def find_commands(group, above=""):
    for name, command in getattr(group, "commands", {}).items():
        if getattr(command, "invoke_without_command", True):
            yield above + name, command
        yield from find_commands(command, f"{name} ")


COMMANDS = dict(find_commands(typer.main.get_command(app)))
FIELDS = {
    f"{section}.{key}": field
    for section, model in SettingsFile.model_fields.items()
    for key, field in model.annotation.model_fields.items()
}


def tokens(page):
    """All of a page's blocks, and the pieces of their text."""
    blocks = MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))
    return [token for block in blocks for token in (block, *(block.children or ()))]


def sections(page):
    """The rows of the tables under each second-level heading, as cells by their column's name."""
    found = {}
    for section in re.split(r"^## ", page.read_text(encoding="utf-8"), flags=re.MULTILINE)[1:]:
        rows = found[section.partition("\n")[0]] = []
        for table in re.findall(r"(?:^\|.*\n)+", section, flags=re.MULTILINE):
            header, _, *lines = ([cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines())
            rows += [dict(zip(header, line, strict=True)) for line in lines]
    return found


def in_code(rows, column):
    return [code for row in rows for code in re.findall("`([^`]+)`", row.get(column, ""))]


def spellings(parameter):
    if parameter.param_type_name == "argument":
        return [parameter.metavar + "..." * (parameter.nargs != 1)]
    value = f" {parameter.metavar}" if parameter.metavar else ""
    if parameter.secondary_opts:
        return [parameter.opts[0].replace("--", "--[no-]")]
    return [name + value if name.startswith("--") else name for name in parameter.opts]


def test_the_reference_has_a_section_for_each_command_and_no_other():
    assert set(sections(REFERENCE)) == {"Every command", *COMMANDS, "Environment"}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_reference_lists_exactly_a_commands_options(name):
    reference = sections(REFERENCE)
    real = [spelling for parameter in COMMANDS[name].params for spelling in spellings(parameter)]
    assert sorted(in_code(reference[name] + reference["Every command"], "Option")) == sorted([*real, "--help", "-h"])


def test_the_reference_lists_exactly_the_settings_with_their_defaults_and_choices(monkeypatch):
    monkeypatch.delenv("PIPELINE_CHECK_SPECIES")
    rows = [row for section in sections(REFERENCE).values() for row in section]
    assert sorted(in_code(rows, "Key")) == sorted(FIELDS)
    defaults = SettingsFile().model_dump(mode="json")
    for row in rows:
        for key in in_code([row], "Key"):
            section, name = key.split(".")
            value = re.fullmatch("`([^`]+)`", row["Default"])  # a default that depends on something is put in words
            assert (value and tomllib.loads(f"v = {value[1]}")["v"]) == defaults[section][name], key
            for kind in (annotation := FIELDS[key].annotation), *get_args(annotation):
                for choice in get_args(kind) if get_origin(kind) is Literal else ():
                    assert re.search(f'[`"]{choice}[`"]', row["Default"] + row["Meaning"]), (key, choice)


def test_the_reference_lists_exactly_the_environment_variables():
    code = "".join(
        file.read_text("utf-8") for name in ("pipeline", "detector") for file in ROOT.glob(f"{name}/**/*.py")
    )
    listed = {name for name in in_code(sections(REFERENCE)["Environment"], "Variable") if name.startswith("PIPELINE_")}
    assert listed == {*re.findall(r"\bPIPELINE_[A-Z_]+", code), "PIPELINE_INATURALIST_URL"}  # one stands for all URLs


@pytest.mark.parametrize(
    "manifest", [schemas.PHOTOS, schemas.CROPS, schemas.DATASET, schemas.TAXA], ids=lambda m: m.name
)
def test_a_manifests_columns_are_the_documented_ones(manifest, workspace):
    columns = [column[0] for column in workspace.catalog.execute(manifest.query).description]
    rows = sections(ROOT / "docs/workspace.md")[f"{manifest.name}.parquet"]
    assert sorted(in_code(rows, "Columns")) == sorted(columns)


@each_page
def test_each_example_names_a_real_command_and_its_options(page):
    code = "\n".join(token.content for token in tokens(page) if token.type in ("fence", "code_inline"))
    for line in re.findall(r"^(?:\$ )?pipeline ([a-z][^\[\n]*)", code, flags=re.MULTILINE):
        words = shlex.split(line, comments=True)
        command = COMMANDS.get(" ".join(words[:2])) or COMMANDS[words[0]]
        known = {name for parameter in command.params for name in (*parameter.opts, *parameter.secondary_opts)}
        assert {word for word in words if re.match("--?[a-z]", word)} <= {*known, "--help"}, line
    for name, arguments in re.findall(r"\bpipeline\.(\w+)\(([^()]*)", code):
        parameters = inspect.signature(getattr(pipeline, name)).parameters
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
            assert set(re.findall(r"(\w+)=", arguments)) <= set(parameters), name


def anchors(page):
    blocks = tokens(page)
    titles = (blocks[index + 1].content for index, block in enumerate(blocks) if block.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", title).lower().replace(" ", "-") for title in titles}


def links(page):
    targets = (token.attrs["href"] for token in tokens(page) if token.type == "link_open")
    local = (target.partition("#") for target in targets if "://" not in target)
    return [((page.parent / path).resolve() if path else page, anchor) for path, _, anchor in local]


@each_page
def test_each_link_leads_to_a_file_and_a_heading(page):
    assert not [(to, anchor) for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))]


def test_the_readme_leads_to_every_page():
    assert {page.resolve() for page in PAGES[1:]} <= {to for to, _ in links(PAGES[0])}
