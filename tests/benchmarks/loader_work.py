"""The data and the sources of bench_loader.py. Worker processes import this, so it imports no framework."""

import asyncio
import http.client
import io
import os
from pathlib import Path

import numpy as np
from PIL import Image

MEAN, STD = np.array([0.485, 0.456, 0.406], np.float32), np.array([0.229, 0.224, 0.225], np.float32)
REPLY_SECONDS = 0.02


class Arrays:
    """`length` items, which repeat `distinct` arrays of `shape`."""

    def __init__(self, length, distinct, shape):
        self.length, self.values = length, np.random.default_rng(0).random((distinct, *shape), np.float32)

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        return self.values[index % len(self.values)]


class PurePython:
    def __init__(self, length, steps):
        self.length, self.steps = length, steps

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        value = index
        for step in range(self.steps):
            value = (value * 31 + step) % 65521
        return np.full(16, value, np.float32)


class PillowImages:
    """Decode, resize, scale, normalize and put the channels first, in place wherever that is possible."""

    def __init__(self, paths):
        self.paths = paths

    def __len__(self):
        return len(self.paths)

    def __getitem__(self, index):
        with Image.open(self.paths[index]) as image:
            pixels = np.asarray(image.convert("RGB").resize((224, 224), Image.BILINEAR))
        values = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        values /= 255
        values -= MEAN[:, None, None]
        values /= STD[:, None, None]
        return values


class Downloads:
    """One request at a time in each worker, on a connection that is kept open."""

    def __init__(self, port, length):
        self.port, self.length, self.connection = port, length, None

    def __len__(self):
        return self.length

    def __getitem__(self, index):
        self.connection = self.connection or http.client.HTTPConnection("127.0.0.1", self.port)
        self.connection.request("GET", f"/{index}")
        return self.connection.getresponse().read()


def write_jpegs(folder, count):
    """Pictures of 500x375 with smooth colours and grain, about 60 KB each."""
    random = np.random.default_rng(0)
    for number in range(count):
        coarse = Image.fromarray(random.integers(0, 256, (24, 32, 3), np.uint8))
        pixels = np.asarray(coarse.resize((500, 375), Image.BICUBIC)) + random.normal(0, 8, (375, 500, 3))
        file = io.BytesIO()
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(file, "JPEG", quality=90)
        Path(folder, f"{number}.jpg").write_bytes(file.getvalue())
    return [os.path.join(folder, f"{number}.jpg") for number in range(count)]


async def serve():
    """Print a port on loopback, and answer each request there with 4 KB after a delay."""

    async def answer(reader, writer):
        try:
            while True:
                body = (await reader.readuntil(b"\r\n\r\n")).split()[1].ljust(4096)
                await asyncio.sleep(REPLY_SECONDS)
                writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 4096\r\n\r\n" + body)
        except (asyncio.IncompleteReadError, ConnectionError):
            writer.close()

    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=512)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
