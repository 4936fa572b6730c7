"""Headless Chromium, driven through the few WebDriver calls that the tests need."""

import http.client
import json
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

_ELEMENT = "element-6066-11e4-a52e-4f735466cecf"  # the key that the WebDriver standard gives element references
_ARGUMENTS = [
    *("--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--window-size=1400,1000"),
    *("--remote-debugging-pipe", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"),
]


class Browser:
    def __init__(self, port):
        self._connection, self._session = http.client.HTTPConnection("127.0.0.1", port, timeout=120), "/session"
        capabilities = {"goog:chromeOptions": {"args": _ARGUMENTS}, "goog:loggingPrefs": {"browser": "SEVERE"}}
        self._session += "/" + self.call("", {"capabilities": {"alwaysMatch": capabilities}})["sessionId"]

    def call(self, path, body=None, method="POST"):
        self._connection.request(method, self._session + path, None if body is None else json.dumps(body))
        response = self._connection.getresponse()
        value = json.load(response)["value"]
        assert response.status == 200, value
        return value

    def open(self, path):
        self.call("/url", {"url": path.as_uri()})

    def evaluate(self, expression):
        """Waits for a promise."""
        return self.call("/execute/sync", {"script": f"return {expression}", "args": []})

    def texts(self, selector):
        return self.evaluate(f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def click(self, selector):
        self.call(f"{self._find(selector)}/click", {})

    def type(self, selector, text):
        self.call(f"{self._find(selector)}/value", {"text": text})

    def errors(self):
        return self.call("/se/log", {"type": "browser"})

    def _find(self, selector):
        return "/element/" + self.call("/element", {"using": "css selector", "value": selector})[_ELEMENT]


@contextmanager
def chromium():
    if not shutil.which("chromedriver"):
        pytest.skip("Chromium's chromedriver is not installed")
    with subprocess.Popen(["chromedriver", "--port=0"], stdout=subprocess.PIPE, text=True) as driver:
        try:
            port = next(match[1] for line in driver.stdout if (match := re.search(r"successfully on port (\d+)", line)))
            browser = Browser(int(port))
            try:
                yield browser
            finally:
                browser.call("", method="DELETE")
        finally:
            driver.terminate()
