"""A package index on loopback, with the real libraries and a stranger's package under each of our names."""

import contextlib
import functools
import http.server
import types
import zipfile

from packaging.utils import parse_wheel_filename

from support.serving import serving


def add_libraries(index, wheels):
    for wheel in wheels:
        project = index / parse_wheel_filename(wheel.name)[0]
        project.mkdir(exist_ok=True)
        wheel.rename(project / wheel.name)


def add_stranger(index, name, version):
    """An empty wheel, with a build number, which ranks it above a wheel of the same version without one."""
    stem = f"{name.replace('-', '_')}-{version}"
    (index / name).mkdir(exist_ok=True)
    files = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nBuild: 9\nTag: py3-none-any\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(index / name / f"{stem}-9-py3-none-any.whl", "w") as wheel:
        for file, text in files.items():
            wheel.writestr(f"{stem}.dist-info/{file}", text)


@contextlib.contextmanager
def served(index):
    """Gives the index's `url`, and `strangers`: the files of strangers that have been asked for."""
    strangers = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def send_head(self):
            if self.path.startswith("/crossdock") and ".whl" in self.path:
                strangers.append(self.path)
            return super().send_head()

        def copyfile(self, source, outputfile):
            with contextlib.suppress(ConnectionError):  # uv hangs up once it has read a wheel's metadata
                super().copyfile(source, outputfile)

        def log_message(self, *arguments):
            pass

    with serving(functools.partial(Handler, directory=index)) as url:
        yield types.SimpleNamespace(url=f"{url}/", strangers=strangers)
