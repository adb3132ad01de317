import subprocess
import sys
from xml.etree import ElementTree

from tests.support.model_server import call
from tests.support.workspace import REPOSITORY


def test_the_picture_is_drawn_from_a_real_chat(server, tmp_path):
    server.script(
        call("load_skill", name="date-calculator"),
        call("bash", command="python3 scripts/dates.py weekday 2031-03-09"),
        "It is a **Sunday** & <no> workday.",
        "1. Rest.",
    )
    script, picture = REPOSITORY / "docs" / "screenshot.py", tmp_path / "chat.svg"
    subprocess.run(
        [sys.executable, script, "-m", "openai/scripted", "--output", picture], check=True
    )
    weights = {each.text: each.get("font-weight") for each in ElementTree.parse(picture).getroot()}
    assert weights["date-calculator"] == weights["Sunday"] == "bold"
    assert weights["2031-03-09 is a Sunday"] is weights["& <no> workday."] is None
