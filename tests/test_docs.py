import re
import tomllib
from pathlib import Path

import msgspec
import pytest

from organotrack.project.settings import Settings

ROOT = Path(__file__).parents[1]
COMMANDS = (ROOT / "docs" / "commands.md").read_text("utf-8")


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", COMMANDS, re.S)


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("\n".join(blocks("python")), {})
    assert (tmp_path / "tracks.csv").read_text("utf-8").startswith("id,t,z,y,x,parent_id")


def test_the_settings_shown_are_the_defaults_and_the_others_exist():
    (text,) = blocks("toml")
    assert msgspec.convert(tomllib.loads(text), Settings) == Settings()
    assert (
        msgspec.convert(tomllib.loads(re.sub(r"^# ", "", text, flags=re.M)), Settings).check.max_step_um == 10
    )


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.M)
            assert anchor in {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}
