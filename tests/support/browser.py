"""Drives headless Chromium through the DevTools protocol, over two pipes."""

import base64
import contextlib
import json
import os
import select
import signal
import subprocess

from tosac_tools.tools import MissingToolError, find_tool

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = [
    "--headless",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
WEBGPU = [
    "--enable-unsafe-webgpu",
    "--use-webgpu-adapter=swiftshader",
    "--enable-unsafe-swiftshader",
]
PATIENCE_SECONDS = 120
KEY_CODES = {"Tab": 9, "Enter": 13}


class Browser:
    """One page. `problems` has its errors and warnings, and `requests` what it has loaded."""

    def __init__(self, profile, options=("--disable-gpu",)):
        program = next(filter(None, map(find_tool, NAMES)), None)
        if not program:
            raise MissingToolError("chromium is not installed")
        # Chromium does not start as root with its sandbox.
        flags = [
            *FLAGS,
            *options,
            f"--user-data-dir={profile}",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        # It wants the pipes as descriptors 3 and 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", program, *flags]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self.unread, self.count, self.session = b"", 0, {}
        self.problems, self.requests, self.is_loaded = [], [], False
        page = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **page)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.resize(1440, 900)

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def send(self, method, **params):
        self.count += 1
        message = {"id": self.count, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.count:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE_SECONDS)[0], "no answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        match message.get("method"):
            case "Runtime.exceptionThrown" | "Runtime.consoleAPICalled" | "Log.entryAdded":
                self.problems.append(message["params"])
            case "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
            case "Page.loadEventFired":
                self.is_loaded = True
        return message

    def open(self, url):
        for address in ("about:blank", url):
            self.problems, self.requests, self.is_loaded = [], [], False
            self.send("Page.navigate", url=address)
            while not self.is_loaded:
                self.receive()
        self.settle()

    def evaluate(self, script):
        done = self.send(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def settle(self):
        """Waits until what has changed is drawn."""
        self.evaluate("new Promise((f) => requestAnimationFrame(() => requestAnimationFrame(f)))")

    def each(self, selector, expression):
        """The value of an expression of `e`, for each element that matches."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map((e) => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def click(self, selector, text=""):
        """Clicks with the mouse, on the first element that matches and has this text in it."""
        x, y = self.evaluate(f"""{{
            const all = [...document.querySelectorAll({json.dumps(selector)})];
            const e = all.find((e) => e.textContent.includes({json.dumps(text)}));
            e.scrollIntoView({{block: "nearest"}});
            const box = e.getBoundingClientRect();
            [box.x + box.width / 2, box.y + box.height / 2];
        }}""")
        for kind in ("mousePressed", "mouseReleased"):
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def press(self, *keys):
        for key in keys:
            code, text = KEY_CODES.get(key, 0), "\r" if key == "Enter" else ""
            event = {"key": key, "windowsVirtualKeyCode": code}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
            self.send("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        self.send("Input.insertText", text=text)

    def resize(self, width, height, scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale}
        self.send("Emulation.setDeviceMetricsOverride", mobile=False, **size)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.send("Emulation.setEmulatedMedia", features=features)

    def screenshot(self):
        self.settle()
        return base64.b64decode(self.send("Page.captureScreenshot")["data"])
