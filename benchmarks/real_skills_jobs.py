"""The jobs of real_skills.py. Each has its input, the model's part, and a check of the outcome.

The model's part is a generator: it yields a call, and is sent the result. It knows the input only
through those results. The checks use none of the skills' code.
"""

import fcntl
import json
import re
import subprocess
import zipfile
from collections.abc import Generator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from real_skills_inputs import APP_PAGE, APP_SERVER, MEDIAN, MEDIAN_TESTS, SALES, order_form

_FAILURE = re.compile(
    r"exit code: [^0]|The command timed out|The tool failed|The call was not run|Not approved"
    r"|Command rejected|\S+ is outside the working folder"
)


class JobFailed(Exception):
    """The model's part cannot go on, or the outcome is wrong."""


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Result:
    text: str
    images: list[bytes]

    @property
    def failed(self) -> bool:
        return bool(_FAILURE.match(self.text))

    def find(self, pattern: str) -> str:
        """The pattern's group, or else its whole match. Without one, the job has failed."""
        match = re.search(pattern, self.text)
        if not match:
            raise JobFailed(f"expected {pattern!r} in:\n{self.text[-2000:]}")
        return match[match.lastindex or 0]


Steps = Generator[Call, Result, Any]


def require(condition: object, fault: str) -> None:
    if not condition:
        raise JobFailed(fault)


def use(tool: str, **arguments: Any) -> Steps:
    """A call that has to succeed."""
    result = yield Call(tool, arguments)
    require(not result.failed, result.text[-2000:])
    return result


def bash(command: str) -> Steps:
    """A command that has to succeed. Gives the result."""
    return (yield from use("bash", command=command, timeout=120))


def look_at(path: str) -> Steps:
    """The image, as the model was sent it."""
    result = yield from use("read_file", path=path)
    require(result.images, f"no image came with: {result.text}")
    return result.images[0]


class Job:
    skill = ""
    # What the user gives to `skills setup --with`.
    packages: tuple[str, ...] = ()
    request = ""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def prepare(self) -> None:
        raise NotImplementedError

    def play(self) -> Steps:
        """Returns the model's answer."""
        raise NotImplementedError

    def check(self, answer: str) -> None:
        raise NotImplementedError

    def output_of(self, *command: str) -> str:
        return subprocess.check_output(
            command, cwd=self.folder, text=True, stderr=subprocess.STDOUT
        )

    def zipped(self, archive: str, name: str) -> str:
        with zipfile.ZipFile(self.folder / archive) as opened:
            return opened.read(name).decode()


class Workbook(Job):
    skill = "xlsx"
    packages = ("openpyxl",)
    request = "Make sales.xlsx from sales.csv, with each row's revenue and a total as formulas."

    def prepare(self) -> None:
        (self.folder / "sales.csv").write_text(SALES)

    def play(self) -> Steps:
        skill = yield from use("load_skill", name="xlsx")
        recalc = skill.find(r"python scripts/recalc\.py")
        header = (yield from bash("head -3 sales.csv")).find(r"\w+(?:,\w+)+").split(",")
        units = "ABC"[header.index("units")]
        price = "ABC"[header.index("price")]
        yield from bash(f"""python - <<'EOF'
import csv
from openpyxl import Workbook
from openpyxl.styles import Font
book = Workbook()
sheet = book.active
header, *rows = csv.reader(open("sales.csv"))
sheet.append([*header, "revenue"])
for n, (name, *numbers) in enumerate(rows, 2):
    sheet.append([name, *map(float, numbers), f"={units}{{n}}*{price}{{n}}"])
sheet.append(["Total", None, None, f"=SUM(D2:D{{len(rows) + 1}})"])
for cell in sheet[1]:
    cell.font = Font(name="Arial", bold=True)
book.save("sales.xlsx")
EOF""")
        (yield from bash(f"{recalc} sales.xlsx 60")).find('"status": "success"')
        values = yield from bash(
            'python -c "from openpyxl import load_workbook; '
            "print(list(load_workbook('sales.xlsx', data_only=True).active.values)[-1])\""
        )
        total = values.find(r"'Total', None, None, ([\d.]+)")
        return f"sales.xlsx is ready. The total revenue is {total}."

    def check(self, answer: str) -> None:
        rows = [line.split(",") for line in SALES.splitlines()[1:]]
        total = sum(float(units) * float(price) for _, units, price in rows)
        sheet = self.zipped("sales.xlsx", "xl/worksheets/sheet1.xml")
        require(f"SUM(D2:D4)</f><v>{total:g}</v>" in sheet, "the total has no computed value")
        require("LibreOffice" in self.zipped("sales.xlsx", "docProps/app.xml"), "not recalculated")
        require(f"{total:g}" in answer, f"the answer lacks the total: {answer}")


class Form(Job):
    skill = "pdf"
    packages = ("pypdf", "pdfplumber", "pdf2image")
    request = "Save the table in order.pdf as order.csv, and fill in the form for Test Buyer."

    def prepare(self) -> None:
        (self.folder / "order.pdf").write_bytes(order_form())

    def play(self) -> Steps:
        skill = yield from use("load_skill", name="pdf")
        yield from bash("""python - <<'EOF'
import csv, pdfplumber
with pdfplumber.open("order.pdf") as pdf, open("order.csv", "w", newline="") as file:
    csv.writer(file).writerows(pdf.pages[0].extract_tables()[0])
EOF""")
        guide = yield from use("load_skill", name="pdf", path=skill.find(r"forms\.md"))
        fillable = yield from bash("python scripts/check_fillable_fields.py order.pdf")
        fillable.find("has fillable form fields")
        extract = guide.find(r"python scripts/extract_form_field_info\.py")
        fields = yield from bash(f"{extract} order.pdf /tmp/fields.json && cat /tmp/fields.json")
        (field,) = json.loads(fields.find(r"(?s)\[.*\]"))
        convert = guide.find(r"python scripts/convert_pdf_to_images\.py")
        pages = yield from bash(f"mkdir -p pages && {convert} order.pdf pages")
        self.blank_page = yield from look_at(pages.find(r"page 1 as (\S+)"))
        values = [{"field_id": field["field_id"], "page": field["page"], "value": "Test Buyer"}]
        yield from use("write_file", path="field_values.json", content=json.dumps(values))
        fill = guide.find(r"python scripts/fill_fillable_fields\.py")
        yield from bash(f"{fill} order.pdf field_values.json filled.pdf")
        pages = yield from bash(f"mkdir -p /tmp/verify && {convert} filled.pdf /tmp/verify")
        filled_page = yield from look_at(pages.find(r"page 1 as (\S+)"))
        require(filled_page != self.blank_page, "the filled page looks like the blank one")
        return "The table is in order.csv, and the form in filled.pdf."

    def check(self, answer: str) -> None:
        require((self.folder / "order.csv").read_text() == SALES, "order.csv is not the table")
        require("Test Buyer" in self.output_of("pdftotext", "filled.pdf", "-"), "it is not filled")
        page = (self.folder / "pages/page_1.png").read_bytes()
        require(self.blank_page == page, "the model was sent another image than the page")


class Memo(Job):
    skill = "docx"
    packages = ("npm:docx", "defusedxml", "lxml")
    request = "Write memo.docx, with a heading and a line for each product in sales.csv."

    def prepare(self) -> None:
        (self.folder / "sales.csv").write_text(SALES)

    def play(self) -> Steps:
        skill = yield from use("load_skill", name="docx")
        sales = yield from use("read_file", path="sales.csv")
        rows = [line.split(",") for line in sales.text.splitlines()[1:]]
        lines = [f"{name}: {units} sold" for name, units, _ in rows]
        script = f"""const fs = require("fs");
const {{ Document, Packer, Paragraph, HeadingLevel }} = require("docx");
const children = [new Paragraph({{ text: "Sales memo", heading: HeadingLevel.HEADING_1 }})];
for (const text of {json.dumps(lines)}) children.push(new Paragraph({{ text }}));
const properties = {{ page: {{ size: {{ width: 12240, height: 15840 }} }} }};
const memo = new Document({{ sections: [{{ properties, children }}] }});
Packer.toBuffer(memo).then((buffer) => fs.writeFileSync("memo.docx", buffer));
"""
        yield from use("write_file", path="memo.js", content=script)
        yield from bash("node memo.js")
        validate = skill.find(r"python scripts/office/validate\.py")
        (yield from bash(f"{validate} memo.docx")).find("PASSED")
        convert = skill.find(r"python scripts/office/soffice\.py --headless --convert-to pdf")
        yield from bash(f"{convert} memo.docx")
        pages = yield from bash("pdftoppm -jpeg -r 150 memo.pdf page && ls page-*")
        yield from look_at(pages.find(r"page-\d+\.jpg"))
        return "memo.docx is ready."

    def check(self, answer: str) -> None:
        require("Heading1" in self.zipped("memo.docx", "word/document.xml"), "it has no heading")
        require(
            "Teapot: 7 sold" in self.output_of("pdftotext", "memo.pdf", "-"), "a line is missing"
        )


class WebApp(Job):
    skill = "webapp-testing"
    packages = ("playwright",)
    request = "Start the app with `python app.py`, and test that its button counts."

    def prepare(self) -> None:
        (self.folder / "app.py").write_text(APP_SERVER)
        (self.folder / "index.html").write_text(APP_PAGE)

    def play(self) -> Steps:
        yield from use("load_skill", name="webapp-testing")
        started = "python app.py > server.log 2>&1"
        yield from use("bash", command=started, background=True)
        found = yield from bash(
            "for i in $(seq 100); do grep -s http server.log && break; sleep 0.2; done; "
            "command -v chromium || command -v chromium-browser"
        )
        self.url = found.find(r"http://127\.0\.0\.1:\d+")
        chromium = found.find(r"/\S*chromium\S*")
        script = f"""from playwright.sync_api import expect, sync_playwright
with sync_playwright() as p:
    browser = p.chromium.launch(headless=True, executable_path={chromium!r})
    page = browser.new_page()
    page.goto({self.url!r})
    page.wait_for_load_state("networkidle")
    for count in "12":
        page.get_by_role("button").click()
        expect(page.locator("output")).to_have_text(count)
    page.screenshot(path="/tmp/inspect.png", full_page=True)
    print("shown:", page.locator("output").inner_text())
    browser.close()
"""
        yield from use("write_file", path="test_button.py", content=script)
        tested = yield from bash("python test_button.py")
        yield from look_at("/tmp/inspect.png")
        return "After two clicks the page shows " + tested.find(r"shown: (\d+)")

    def check(self, answer: str) -> None:
        require((self.folder / "count.txt").read_text() == "2", "the server did not count 2 clicks")
        require(answer.endswith("shows 2"), f"the answer is wrong: {answer}")
        require(not self.server_is_alive(), "the server outlived arcli")

    def server_is_alive(self) -> bool:
        """The server holds a lock on its file for as long as it runs."""
        with (self.folder / "app.py").open() as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False


class BugFix(Job):
    request = "The tests fail. Fix the bug, run the tests and commit."

    def prepare(self) -> None:
        (self.folder / "stats.py").write_text(MEDIAN)
        (self.folder / "test_stats.py").write_text(MEDIAN_TESTS)
        (self.folder / ".gitignore").write_text("__pycache__\n")
        identity = "[user]\nname = Test User\nemail = test@example.com\n"
        (self.folder.parent / ".gitconfig").write_text(identity)
        git = ("git", "-c", f"include.path={self.folder.parent / '.gitconfig'}")
        self.output_of(*git, "init")
        self.output_of(*git, "add", ".")
        self.output_of(*git, "commit", "--no-gpg-sign", "-m", "Add median")

    def play(self) -> Steps:
        tests = yield from bash("python3 -m unittest 2>&1 | tail -20")
        function = tests.find(r"assertEqual\((\w+)\(")
        found = yield from use("search_files", pattern=f"def {function}")
        path = found.find(r"\w+\.py")
        source = yield from use("read_file", path=path)
        old = source.find(r"return ordered\[middle\]")
        new = "return (ordered[middle] + ordered[~middle]) / 2"
        yield from use("edit_file", path=path, old_text=old, new_text=new)
        (yield from bash("python3 -m unittest")).find("OK")
        committed = yield from bash(
            'git add -A && git commit -m "Average the middle pair in median" && git status --short'
        )
        return "Fixed and committed as " + committed.find(r"\[\S+ (\w+)\]")

    def check(self, answer: str) -> None:
        self.output_of("python3", "-m", "unittest")
        commit, *files = self.output_of("git", "show", "--format=%h", "--name-only").split()
        require(answer.endswith(commit), f"the last commit is {commit}: {answer}")
        require(files == ["stats.py"], f"the commit holds {files}")
        left = self.output_of("git", "status", "--short")
        require(not left, f"the working tree is not clean: {left}")


JOBS: dict[str, type[Job]] = {
    "xlsx": Workbook,
    "pdf": Form,
    "docx": Memo,
    "webapp-testing": WebApp,
    "bug-fix": BugFix,
}
