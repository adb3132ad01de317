"""The files that the jobs of real_skills.py start from."""

SALES = "product,units,price\nKettle,12,30.5\nTeapot,7,18\nStrainer,40,2.25\n"

MEDIAN = """\
def median(values):
    ordered = sorted(values)
    middle = len(ordered) // 2
    return ordered[middle]
"""

MEDIAN_TESTS = """\
import unittest

from stats import median


class MedianTest(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(median([4, 1, 3, 2]), 2.5)
"""

APP_PAGE = """\
<!doctype html>
<title>Counter</title>
<button>Add one</button> <output>0</output>
<script>
  document.querySelector("button").onclick = async () => {
    const response = await fetch("/count", { method: "POST" });
    document.querySelector("output").textContent = await response.text();
  };
</script>
"""

APP_SERVER = """\
import fcntl
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path

clicks = count(1)


class Handler(SimpleHTTPRequestHandler):
    def do_POST(self):
        total = str(next(clicks))
        Path("count.txt").write_text(total)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(total.encode())


with open(__file__) as own_file, ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
    fcntl.flock(own_file, fcntl.LOCK_EX)
    print(f"Serving at http://127.0.0.1:{server.server_port}", flush=True)
    server.serve_forever()
"""


def order_form() -> bytes:
    """A PDF of one page: `SALES` as a ruled table, and a text field for a name."""
    drawing = ["BT /Helv 12 Tf 72 556 Td (Ordered by:) Tj ET"]
    for row, line in enumerate(SALES.splitlines()):
        for column, cell in enumerate(line.split(",")):
            x = 72 + 120 * column
            y = 700 - 24 * row
            drawing.append(f"{x} {y} 120 24 re S BT /Helv 12 Tf {x + 6} {y + 8} Td ({cell}) Tj ET")
    content = "\n".join(drawing)
    fonts = "<< /Font << /Helv 5 0 R >> >>"
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R /AcroForm << /Fields [6 0 R] /DR {fonts} >> >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R "
        f"/Resources {fonts} /Annots [6 0 R] >>",
        f"<< /Length {len(content)} >>\nstream\n{content}\nendstream",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
        "<< /Type /Annot /Subtype /Widget /FT /Tx /T (f1_01) /Rect [150 550 400 572] /F 4 "
        "/P 3 0 R /DA (/Helv 12 Tf 0 g) >>",
    ]
    pdf = "%PDF-1.4\n"
    index = f"xref\n0 {len(objects) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        index += f"{len(pdf):010} 00000 n \n"
        pdf += f"{number} 0 obj\n{body}\nendobj\n"
    trailer = f"trailer\n<< /Size {len(objects) + 1} /Root 1 0 R >>\nstartxref\n{len(pdf)}\n%%EOF\n"
    return (pdf + index + trailer).encode()
