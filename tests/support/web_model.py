"""Runs wgsl bundles in Chromium, through their model.js, on WebGPU's adapter for the CPU."""

import base64
import functools
import http.server
import itertools
import json
import threading
from pathlib import Path

import numpy as np

from browser import WEBGPU, Browser
from tosa_program import DTYPES
from tosac_tools.program import tosac

# What the scripts of tests may use.
HELPERS = """
const TYPES = {f16: Uint16Array, bf16: Uint16Array, f32: Float32Array, i1: Uint8Array,
  i8: Int8Array, i16: Int16Array, i32: Int32Array, i48: BigInt64Array, i64: BigInt64Array,
  ui8: Uint8Array, ui16: Uint16Array};
window.decoded = ({element, shape, text}) =>
  ({shape, data: new TYPES[element](Uint8Array.from(atob(text), (c) => c.charCodeAt(0)).buffer)});
window.encoded = ({shape, data}) => ({shape, text:
  btoa(Array.from(new Uint8Array(data.buffer), (byte) => String.fromCharCode(byte)).join(""))});
window.failure = (work) =>
  (async () => work())().then(() => "no failure", (error) => error.message);
"""


class QuietHandler(http.server.SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class Site:
    """A folder that is served on the loopback address, and a page of it."""

    def __init__(self, folder: Path, options=WEBGPU):
        self.folder, self.numbers = folder, itertools.count()
        (folder / "index.html").write_text(
            f'<link rel=icon href="data:,"><script>{HELPERS}</script>'
        )
        self.browser = Browser(folder / "profile", options)
        handler = functools.partial(QuietHandler, directory=folder)
        self.server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler)
        threading.Thread(target=self.server.serve_forever, daemon=True).start()
        self.address = f"http://127.0.0.1:{self.server.server_port}"

    def close(self):
        self.browser.close()
        self.server.shutdown()
        self.server.server_close()

    def compile(self, model: Path, *flags: str) -> "WebModel":
        bundle = self.folder / f"bundle{next(self.numbers)}"
        tosac("compile", model, "--target", "wgsl", *flags, "-o", bundle)
        return WebModel(self, bundle)


class WebModel:
    def __init__(self, site: Site, bundle: Path):
        self.site, self.bundle = site, bundle
        self.manifest = json.loads((bundle / "manifest.json").read_text())

    def entry(self, name):
        others = self.manifest.get("other_entries", [])
        return next((other for other in others if other["entry"] == name), self.manifest)

    def script(self, body: str):
        """Runs a function's body in a new page, where `m` is the module and `folder` its place."""
        browser = self.site.browser
        browser.open(self.site.address)
        start = f'const folder = "./{self.bundle.name}", m = await import(`${{folder}}/model.js`);'
        result = browser.evaluate(f"(async () => {{ {start} {body} }})()")
        assert not browser.problems, browser.problems
        return result

    def literal(self, inputs, entry=None) -> str:
        """An expression for these arguments."""

        def tensor(array, ty):
            data = np.asarray(array).astype(DTYPES[ty["element"]]).tobytes()
            return {**ty, "shape": np.shape(array), "text": base64.b64encode(data).decode()}

        tensors = [tensor(*it) for it in zip(inputs, self.entry(entry)["inputs"], strict=True)]
        return f"{json.dumps(tensors)}.map(decoded)"

    def arrays(self, results, entry=None):
        """From what `encoded` gives. bf16 comes as float32."""

        def array(result, ty):
            data = np.frombuffer(base64.b64decode(result["text"]), DTYPES[ty["element"]])
            return data.reshape(result["shape"]).astype(
                np.float32 if ty["element"] == "bf16" else data.dtype
            )

        return [array(*it) for it in zip(results, self.entry(entry)["outputs"], strict=True)]

    def __call__(self, *calls):
        """The results of each call, on one loaded model. None waits for the one before."""
        runs = ", ".join(f"model.run({self.literal(inputs)})" for inputs in calls)
        body = f"""const model = await m.load();
            return (await Promise.all([{runs}])).map((it) => it.map(encoded));"""
        return [*map(self.arrays, self.script(body))]
