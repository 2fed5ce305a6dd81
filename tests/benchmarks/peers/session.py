"""`python -m peers.session CLIENT FOLDER WORK...`: start one system, work, and write FOLDER/result.json."""

import json
import pkgutil
import sys
import time
from pathlib import Path


def main(client_name, folder, *names):
    began = time.perf_counter()
    kind = pkgutil.resolve_name(f"peers.clients.{client_name}")
    # Imported only now, since numpy is part of every system's start.
    from peers import works

    with kind.server(folder):
        client = kind(folder)
        results = {
            name: works.start(client, began) if name == "start" else works.WORKS[name](client)
            for name in names
        }
    Path(folder, "result.json").write_text(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
