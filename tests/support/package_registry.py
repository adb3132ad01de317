"""A Python index and an npm registry on loopback, which serve packages that a test writes."""

import base64
import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

PASSWORD = "registry-password-1"
_LOGIN = "Basic " + base64.b64encode(f"reader:{PASSWORD}".encode()).decode()

# A build backend with no dependencies. It saves its environment, and hands over a ready wheel.
_BACKEND = """\
import json, os, shutil

def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    with open({log!r}, "w") as log:
        json.dump(dict(os.environ), log)
    shutil.copy({wheel!r}, wheel_directory)
    return {wheel!r}
"""
_PYPROJECT = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


class PackageRegistry(ThreadingHTTPServer):
    """The Python index needs a login."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files = {}
        self.asked = []

    def use(self):
        """Make this the only place where pip and npm look."""
        for name in list(os.environ):
            if name.upper().startswith(("PIP_", "NPM_CONFIG_")):
                del os.environ[name]
        os.environ["PIP_CONFIG_FILE"] = os.devnull
        os.environ["PIP_NO_CACHE_DIR"] = "1"
        os.environ["PIP_INDEX_URL"] = self.url.replace("//", f"//reader:{PASSWORD}@") + "/simple"
        os.environ["NPM_CONFIG_REGISTRY"] = f"{self.url}/npm/"

    def wheel(self, name, version, requires=()):
        """Its module has a `VERSION`, which its program prints."""
        self._publish(name, *_wheel(name, version, requires))

    def sdist(self, name, version, log):
        """A package with no wheel. Building it writes the build's variables to `log`."""
        file, wheel = _wheel(name, version, ())
        files = {
            "pyproject.toml": _PYPROJECT,
            "backend.py": _BACKEND.format(log=str(log), wheel=file),
            file: wheel,
        }
        self._publish(name, f"{name}-{version}.tar.gz", _tarball(f"{name}-{version}", files))

    def npm(self, name, version, **fields):
        """Its module exports its version, which its program prints."""
        manifest = {"name": name, "version": version, "bin": {name: "cli.js"}, **fields}
        files = {
            "package.json": json.dumps(manifest),
            "index.js": f"module.exports = {version!r};",
            "cli.js": f"#!/usr/bin/env node\nconsole.log({version!r});",
        }
        tarball = _tarball("package", files)
        path = f"/npm/{name}/-/{name}-{version}.tgz"
        self.files[path] = tarball
        digest = base64.b64encode(hashlib.sha512(tarball).digest()).decode()
        manifest["dist"] = {"tarball": self.url + path, "integrity": f"sha512-{digest}"}
        listing = json.loads(self.files.get(f"/npm/{name}", '{"versions": {}}'))
        listing["versions"][version] = manifest
        listing.update({"name": name, "dist-tags": {"latest": version}})
        self.files[f"/npm/{name}"] = json.dumps(listing).encode()

    def _publish(self, name, file, content):
        self.files[f"/simple/{name}/{file}"] = content
        page = f"/simple/{name}/"
        self.files[page] = self.files.get(page, b"") + f'<a href="{file}">{file}</a>'.encode()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(self.path)
        self.server.asked.append(path)
        content = self.server.files.get(path, b"")
        status = 200 if content else 404
        if path.startswith("/simple") and self.headers["Authorization"] != _LOGIN:
            status, content = 401, b""
        self.send_response(status)
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/json")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *arguments):
        pass


def _wheel(name, version, requires):
    info = f"{name}-{version}.dist-info"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    files = {
        f"{name}.py": f"VERSION = {version!r}\ndef main():\n    print(VERSION)\n",
        f"{info}/METADATA": metadata + "".join(f"Requires-Dist: {each}\n" for each in requires),
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": f"[console_scripts]\n{name} = {name}:main\n",
        f"{info}/RECORD": "",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, content in files.items():
            archive.writestr(path, content)
    return f"{name}-{version}-py3-none-any.whl", buffer.getvalue()


def _tarball(top, files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for path, content in files.items():
            data = content.encode() if isinstance(content, str) else content
            entry = tarfile.TarInfo(f"{top}/{path}")
            entry.size = len(data)
            archive.addfile(entry, io.BytesIO(data))
    return buffer.getvalue()
