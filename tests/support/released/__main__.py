import importlib
import json
import sys
import tempfile
from pathlib import Path

from support.released import pack

name, archive, *group = sys.argv[1:]
module = importlib.import_module(f"support.released.{name}")
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    module.write(folder, *group)
    (folder / "gave.json").write_text(json.dumps(module.read(folder, *group)))
    pack(folder, archive)
