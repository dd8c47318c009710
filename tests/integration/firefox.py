"""Debian's Firefox, driven through WebDriver BiDi, which it speaks with no driver program."""

import json
import os
import re
import subprocess
from contextlib import contextmanager, suppress
from itertools import count

from websockets.sync.client import connect

from tests.server import wait_until

# The tests' server has a numeric address, so no name needs looking up. The rest turns off what
# Firefox does unasked, which would otherwise keep trying.
PREFERENCES = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "app.update.enabled": False,
    "app.normandy.enabled": False,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "toolkit.telemetry.enabled": False,
    "intl.accept_languages": "en-GB",
    # Under automation it would leave a page with unsaved changes without asking.
    "dom.disable_beforeunload": False,
}
KEYS = {"Control": "\ue009", "Escape": "\ue00c", "ArrowDown": "\ue015", "Delete": "\ue017"}


@contextmanager
def running(program, home):
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in PREFERENCES.items())
    (home / "user.js").write_text("".join(lines))
    arguments = ["--headless", "--no-remote", "--profile", home, "--remote-debugging-port=0"]
    # With this, Firefox refuses any connection that leaves the machine.
    env = os.environ | {"HOME": str(home), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    log = home / "firefox.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [program, *arguments, "about:blank"], env=env, stdout=output, stderr=output
        )
    try:
        listening = r"WebDriver BiDi listening on (\S+)\n"
        wait_until(lambda: re.search(listening, log.read_text()) or process.poll() is not None)
        found = re.search(listening, log.read_text())
        assert found, log.read_text()
        with connect(f"{found[1]}/session", proxy=None, open_timeout=90, max_size=None) as socket:
            yield Tab(socket)
    finally:
        process.terminate()
        process.wait(90)


class Refused(Exception):
    """Firefox's answer to a command, as when the page is being replaced."""


class Tab:
    def __init__(self, socket):
        self._socket, self._ids, self.events = socket, count(1), []
        asking = {"unhandledPromptBehavior": {"beforeUnload": "accept"}}
        self._ask("session.new", capabilities={"alwaysMatch": asking})
        self._ask(
            "session.subscribe", events=["browsingContext.userPromptOpened", "log.entryAdded"]
        )
        self._context = self._ask("browsingContext.create", type="tab")["context"]
        self._do("browsingContext.setViewport", viewport={"width": 1440, "height": 900})

    @property
    def prompts(self):
        return [e["params"]["type"] for e in self.events if e["method"].endswith("PromptOpened")]

    @property
    def errors(self):
        return [e["params"]["text"] for e in self.events if e["params"].get("level") == "error"]

    def open(self, url):
        self._do("browsingContext.navigate", url=url, wait="complete")

    def back(self):
        self.value("history.back()")

    def value(self, expression):
        script = f"JSON.stringify(({expression}) ?? null)"
        target = {"context": self._context}
        answer = self._ask("script.evaluate", expression=script, target=target, awaitPromise=False)
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def wait_for(self, selector, text=""):
        """Until the page has loaded, and has such an element. Returns its middle."""
        script = f"""document.readyState === "complete" &&
            [...document.querySelectorAll({selector!r})]
            .filter((element) => element.textContent.includes({text!r}))
            .map((element) => element.getBoundingClientRect()).find((box) => box.width)"""

        def box():
            with suppress(Refused):
                return self.value(script)

        found = wait_until(box)
        return round(found["x"] + found["width"] / 2), round(found["y"] + found["height"] / 2)

    def click(self, selector, text=""):
        self.drag(self.wait_for(selector, text))

    def drag(self, start, *through):
        first, *moves = ({"type": "pointerMove", "x": x, "y": y} for x, y in (start, *through))
        down, up = ({"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp"))
        self._perform("pointer", [first, down, *moves, up])

    def press(self, *keys):
        """All together, as in `press("Control", "a")`."""
        values = [KEYS.get(key, key) for key in keys]
        down = [{"type": "keyDown", "value": value} for value in values]
        self._perform("key", down + [{"type": "keyUp", "value": v} for v in reversed(values)])

    def type(self, text):
        for character in text:
            self.press(character)

    def choose_file(self, selector, path):
        locator = {"type": "css", "value": selector}
        [node] = self._do("browsingContext.locateNodes", locator=locator)["nodes"]
        self._do("input.setFiles", element={"sharedId": node["sharedId"]}, files=[str(path)])

    def _perform(self, kind, actions):
        self._do("input.performActions", actions=[{"type": kind, "id": kind, "actions": actions}])

    def _do(self, method, **parameters):
        return self._ask(method, context=self._context, **parameters)

    def _ask(self, method, **parameters):
        number = next(self._ids)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (message := json.loads(self._socket.recv(90))).get("id") != number:
            self.events.append(message)
        if message["type"] == "error":
            raise Refused(message["error"], message["message"])
        return message["result"]
