"""A program in a pseudo-terminal, seen as its user would see it.

with Screen([*ARCLI, "chat"], cwd=folder) as screen:
    screen.wait_for("assistant")
    screen.send("Hello" + ENTER)
    screen.wait_for("Hello to you")
    screen.send(CTRL_D)
    assert screen.wait_exit() == 0
"""

import codecs
import os
import re
import time

import pexpect
import pyte

ENTER, TAB, ESCAPE, BACKSPACE = "\r", "\t", "\x1b", "\x7f"
UP, DOWN, RIGHT, LEFT = "\x1b[A", "\x1b[B", "\x1b[C", "\x1b[D"
CTRL_C, CTRL_D = "\x03", "\x04"

_BRACKETED_PASTE = 2004 << 5  # As pyte stores private modes.
_COLOUR_QUERY = re.compile(r"\x1b\](1[01]);\?(?:\x07|\x1b\\)")


class Emulator(pyte.Screen):
    """A screen with scrollback. pyte has no faint text, so a cell's `blink` stands for it."""

    def __init__(self, columns=80, rows=24, reply=lambda text: None):
        self.scrollback = []
        self.write_process_input = reply
        super().__init__(columns, rows)
        self.feed = pyte.Stream(self).feed

    @property
    def rows(self):
        """The cells of the scrollback and then of the screen."""
        return [*self.scrollback, *(self.buffer[y] for y in range(self.lines))]

    @property
    def text(self):
        return _text_of(self.rows)

    @property
    def visible(self):
        return _text_of(self.buffer[y] for y in range(self.lines))

    def cell(self, text):
        """The first cell of the last place that shows `text`, for its colour and weight."""
        for row in reversed(self.rows):
            cells = [row[x] for x in range(max(row, default=0) + 1) for _ in row[x].data]
            if (at := _text_of([row]).find(text)) >= 0:
                return cells[at]
        raise AssertionError(f"{text!r} is not in:\n{self.text}")

    def index(self):
        if self.cursor.y == self.lines - 1:
            self.scrollback.append(self.buffer[0])
        super().index()

    def resize(self, lines=None, columns=None):
        # pyte would drop the top rows; a real terminal keeps them, and the cursor's row in view.
        if lines and lines < self.lines:
            y, self.cursor.y = self.cursor.y, self.lines - 1
            for _ in range(y - lines + 1):
                self.index()
            self.cursor.y, self.lines = min(y, lines - 1), lines
            for below in [row for row in self.buffer if row >= lines]:
                del self.buffer[below]
        super().resize(lines, columns)

    def draw(self, data):
        # pyte gives up on the rest of the text at a joiner or a variation selector.
        super().draw(data if data.isascii() else re.sub("[\u200b-\u200d\ufe0f]", "", data))

    def select_graphic_rendition(self, *attrs, **options):
        if not {38, 48} & set(attrs):
            attrs = [new for old in attrs for new in {2: [5], 22: [22, 25]}.get(old, [old])]
        super().select_graphic_rendition(*attrs)


def _text_of(rows):
    lines = ("".join(row[x].data for x in range(max(row, default=0) + 1)) for row in rows)
    return "\n".join(line.rstrip() for line in lines).rstrip("\n")


class Screen:
    """Runs `command` with `env` added to this process's environment. `raw` is all that it wrote."""

    def __init__(self, command, *, cwd=None, env=None, columns=80, rows=24, light=False):
        self._child = pexpect.spawn(
            str(command[0]),
            [str(word) for word in command[1:]],
            cwd=cwd,
            env={
                **{k: v for k, v in os.environ.items() if k not in ("COLUMNS", "LINES")},
                "TERM": "xterm-256color",
                **(env or {}),
            },
            dimensions=(rows, columns),
        )
        self._child.delaybeforesend = None
        self._child.ptyproc.delayafterclose = 0.01
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._light, self._ended, self._answered = light, False, 0
        self.emulator = Emulator(columns, rows, self.send)
        self.pid = self._child.pid
        self.raw = ""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self._child.close(force=True)

    @property
    def text(self):
        """The scrollback and the screen, without trailing space."""
        return self.emulator.text

    @property
    def visible(self):
        return self.emulator.visible

    @property
    def echoes(self):
        return self._child.getecho()

    def send(self, keys):
        data = keys if isinstance(keys, bytes) else keys.encode()
        while data and not self._ended:
            data = data[self._child.send(data[:512]) :]
            if data:
                self.read(0)  # Or both sides could wait, each with a full buffer.

    def paste(self, text):
        """Paste as terminals do: between markers, if the program has asked for them."""
        text = text.replace("\n", "\r")
        marked = _BRACKETED_PASTE in self.emulator.mode
        self.send(f"\x1b[200~{text}\x1b[201~" if marked else text)

    def resize(self, columns, rows):
        while self.read(0):
            pass
        self.emulator.resize(rows, columns)
        self._child.setwinsize(rows, columns)

    def read(self, timeout=0.05):
        """Take in what the program has written, and say whether there was any."""
        try:
            data = self._decode(self._child.read_nonblocking(65536, timeout))
        except pexpect.TIMEOUT:
            return False
        except pexpect.EOF:
            self._ended = True
            return False
        self.raw += data
        self.emulator.feed(data)
        for query in _COLOUR_QUERY.finditer(self.raw, self._answered):
            level = "ffff" if (query[1] == "11") == self._light else "0000"
            self.send(f"\x1b]{query[1]};rgb:{level}/{level}/{level}\x1b\\")
            self._answered = query.end()
        self._answered = max(self._answered, len(self.raw) - 8)
        return True

    def wait_until(self, condition, timeout=60, what="the condition"):
        deadline = time.monotonic() + timeout
        while not condition():
            if self._ended or time.monotonic() > deadline:
                cause = "The program ended" if self._ended else "Time ran out"
                raise AssertionError(f"{cause} while waiting for {what}:\n{self.text}")
            self.read()

    def wait_for(self, wanted, *, count=1, timeout=60):
        """Wait until text, or a compiled pattern, is on the screen or above it `count` times."""
        pattern = re.compile(re.escape(wanted)) if isinstance(wanted, str) else wanted
        self.wait_until(lambda: len(pattern.findall(self.text)) >= count, timeout, repr(wanted))

    def wait_exit(self, timeout=60):
        """The exit code, or minus the number of the signal that ended the program."""
        self.wait_until(lambda: self._ended, timeout, "the exit")
        self._child.wait()
        code = self._child.exitstatus
        return -self._child.signalstatus if code is None else code
