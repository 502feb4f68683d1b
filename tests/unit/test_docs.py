"""Checks the manual's lists against the code, and its links against its files."""

import re
import tomllib
from typing import get_args

from redraft.config.config_file import ConfigFile, ModelTable
from redraft.config.settings import WebSettings, WorkerSettings
from redraft.editing.steps.instruction_classifier import QUESTIONS
from redraft.protocol.errors import ErrorCode
from tests.support.docs import DOC_PAGES, get_doc_page
from tests.support.processes import REPOSITORY_ROOT


def test_every_error_code_and_setting_is_listed():
    bounds_page, settings_page = get_doc_page("bounds"), get_doc_page("settings")
    codes = re.findall(r"(?m)^\| (`.*?) \|", bounds_page.partition("## Error codes")[2])
    assert sorted(re.findall(r"\w+", " ".join(codes))) == sorted(get_args(ErrorCode))
    for name, field in (WorkerSettings.model_fields | WebSettings.model_fields).items():
        variable_name = field.validation_alias or f"REDRAFT_{name.upper()}"
        assert f"`{variable_name}`" in bounds_page + settings_page


def test_every_model_key_is_listed_and_the_toml_example_is_valid():
    page = get_doc_page("models")
    keys = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.*?) \|", page)))

    assert sorted(keys) == sorted(ModelTable.model_fields)
    assert ConfigFile(**tomllib.loads(re.search(r"(?s)```toml(.*?)```", page)[1])).models


def test_documented_max_question_count_matches_the_classifier():
    question_count = len({name for name, _, _ in QUESTIONS.values()})

    assert f"most {question_count}. It is 0" in get_doc_page("bounds")


def test_every_relative_link_and_anchor_exists():
    for path, text in DOC_PAGES.items():
        for link_path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (path.parent / link_path).resolve() if link_path else path
            assert target.exists(), f"{path.name}: {link_path}"
            headings = re.findall(r"(?m)^#+ (.*)", DOC_PAGES.get(target, ""))
            anchors = [
                re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings
            ]
            assert anchor in ("", *anchors), f"{path.name}: {link_path}#{anchor}"


def test_every_path_on_the_development_page_exists():
    page = get_doc_page("development").partition("### Test data")[0]
    paths = set(re.findall(r"(?<![\w/\"])[a-z]+/[\w/]*(?:\.(?:py|lua|js|md))?", page))
    root_directories = (REPOSITORY_ROOT, REPOSITORY_ROOT / "worker/redraft")

    assert "editing/fold.py" in paths
    assert {
        path for path in paths if not any((root / path).exists() for root in root_directories)
    } == set()
