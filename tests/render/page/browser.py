"""Drives one headless Chromium through the DevTools protocol, over a pipe."""
import base64
import fcntl
import json
import os
import subprocess

DESKTOP = {"width": 1280, "height": 800, "mobile": False}
PHONE = {"width": 390, "height": 844, "mobile": True}
KEYS = {"Tab": 9, "Enter": 13, "Backspace": 8}


class Browser:
    def __init__(self, folder):
        their_input, our_output = os.pipe()
        our_input, their_output = os.pipe()

        def place_pipes():  # Chromium reads descriptor 3 and writes descriptor 4.
            copies = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (their_input, their_output)]
            os.dup2(copies[0], 3)
            os.dup2(copies[1], 4)

        command = ["chromium", "--headless", "--remote-debugging-pipe", f"--user-data-dir={folder}/profile",
                   "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run", "--disable-extensions",
                   "--disable-background-networking", "--disable-component-update", "--disable-sync",
                   "--host-resolver-rules=MAP * ~NOTFOUND", "--disable-smooth-scrolling", "about:blank"]
        if os.geteuid() == 0:
            command.append("--no-sandbox")
        with open(f"{folder}/chromium.log", "w") as log:
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            close_fds=False, preexec_fn=place_pipes)
        os.close(their_input)
        os.close(their_output)
        self.input, self.output = open(our_input, "rb", buffering=0), open(our_output, "wb")
        self.unread, self.count, self.session, self.events = b"", 0, None, []
        self.faults = []  # Script errors, refusals by the page's security policy, and requests for other files.
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.call("Browser.grantPermissions", permissions=["clipboardReadWrite", "clipboardSanitizedWrite"])
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self.output.close()  # Chromium ends when its pipe does.
        self.process.wait()
        self.input.close()

    def receive(self):
        while b"\0" not in self.unread:
            block = self.input.read(1 << 20)
            if not block:
                raise RuntimeError("Chromium has ended")
            self.unread += block
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        method, parameters = message.get("method"), message.get("params")
        self.events.append(method)
        if (method == "Runtime.exceptionThrown"
                or (method == "Log.entryAdded" and parameters["entry"]["level"] == "error")
                or (method == "Network.requestWillBeSent" and parameters.get("type") != "Document")):
            self.faults.append(parameters)
        return message

    def send(self, method, **parameters):
        self.count += 1
        request = {"id": self.count, "method": method, "params": parameters}
        if self.session:
            request["sessionId"] = self.session
        self.output.write(json.dumps(request).encode() + b"\0")
        self.output.flush()

    def call(self, method, **parameters):
        self.send(method, **parameters)
        while (message := self.receive()).get("id") != self.count:
            pass
        if "error" in message:
            raise RuntimeError(f"{method}: {message['error']}")
        return message["result"]

    def value(self, expression):
        """Evaluates JavaScript in the page, and waits for it if it is a promise."""
        result = self.call("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        if "exceptionDetails" in result:
            raise RuntimeError(f"{expression}: {result['result'].get('description')}")
        return result["result"].get("value")

    def wait_for(self, condition):
        self.value(f"""new Promise((done, fail) => {{
            const end = Date.now() + 120000;
            (function look() {{
              if ({condition}) done(); else if (Date.now() > end) fail(new Error('it never came true'));
              else setTimeout(look, 10);
            }})();
        }})""")

    def emulate(self, screen=DESKTOP, scheme="light", media="", forced_colours=False):
        self.call("Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, **screen)
        self.call("Emulation.setTouchEmulationEnabled", enabled=screen["mobile"])
        self.call("Emulation.setEmulatedMedia", media=media, features=[
            {"name": "prefers-color-scheme", "value": scheme},
            {"name": "forced-colors", "value": "active" if forced_colours else "none"}])

    def open(self, address, script=True, **emulation):
        """Loads the page afresh, even if only the fragment differs from that of the present one."""
        self.emulate(**emulation)
        self.call("Emulation.setScriptExecutionDisabled", value=not script)
        path, sharp, fragment = address.partition("#")
        self.events.clear()
        self.call("Page.navigate", url=f"{path.partition('?')[0]}?{self.count}{sharp}{fragment}")
        while "Page.loadEventFired" not in self.events:
            self.receive()

    def follow(self, action):
        """Does something that changes the address's fragment, and waits until the page has dealt with that."""
        self.value("window.moved = false; addEventListener('hashchange', () => { moved = true; }, {once: true})")
        action()
        self.wait_for("moved")

    def press(self, key):
        text = {"Enter": "\r"}.get(key, "" if key in KEYS else key)
        for kind in ("keyDown", "keyUp"):
            self.call("Input.dispatchKeyEvent", type=kind, key=key, windowsVirtualKeyCode=KEYS.get(key, 0),
                      text=text if kind == "keyDown" else "")

    def insert(self, text):
        self.call("Input.insertText", text=text)

    def tap(self, selector):
        point = self.value(f"""(() => {{
            const element = document.querySelector({json.dumps(selector)});
            element.scrollIntoView({{block: 'center'}});
            const box = element.getClientRects()[0];
            return new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(
                () => done({{x: box.x + box.width / 2, y: box.y + box.height / 2}}))));
        }})()""")
        self.value("window.tapped = false; addEventListener('click', () => { tapped = true; }, {once: true})")
        # To wait for the answer to the first could turn the tap into a long press, on a loaded machine.
        self.send("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])
        self.wait_for("tapped")

    def screenshot(self, height=None):
        """A PNG of the screen, or of the page from its top down to `height`."""
        options = {}
        if height:
            width, whole = self.value("[innerWidth, document.documentElement.scrollHeight]")
            options = {"captureBeyondViewport": True,
                       "clip": {"x": 0, "y": 0, "width": width, "height": min(height, whole), "scale": 1}}
        return base64.b64decode(self.call("Page.captureScreenshot", **options)["data"])
