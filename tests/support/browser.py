"""Headless Chromium, from the binaries that are installed. Nothing is downloaded."""

import os
from urllib.parse import urlencode

from selenium import webdriver
from selenium.common.exceptions import ElementClickInterceptedException, StaleElementReferenceException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.support.servers import program, wait_for

_FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server"
)


def chromium(folder):
    """A context manager. Its profile and its downloads go in `folder`."""
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    for flag in (*_FLAGS.split(), *as_root, f"--user-data-dir={folder / 'profile'}"):
        options.add_argument(flag)
    options.add_experimental_option("prefs", {"download.default_directory": str(folder)})
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(options, webdriver.ChromeService(program("chromedriver")))


def emulate(browser, width, height, scheme="light"):
    metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
    features = [{"name": "prefers-color-scheme", "value": scheme}]
    browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})


class Page:
    """The fleet page, in a browser whose downloads go to `folder`."""

    def __init__(self, browser, folder):
        self.browser, self.folder = browser, folder

    def open(self, url, width=1360, **view):
        self.browser.get("about:blank")
        self.browser.get_log("browser")
        emulate(self.browser, width, 860)
        self.browser.get(f"{url}/#{urlencode(view)}")

    def texts(self, selector):
        """Of the elements that can be seen."""
        seen = "[...document.querySelectorAll(arguments[0])].filter(node => node.checkVisibility())"
        script = f"return {seen}.map(node => node.textContent)"
        return self.browser.execute_script(script, selector)

    def wait(self, selector, expected):
        check = expected if callable(expected) else lambda texts: texts == expected
        wait_for(
            lambda: check(self.texts(selector)), lambda: f"{selector} to change from {self.texts(selector)}"
        )

    def click(self, selector):
        def clicked():
            try:
                return [found.click() for found in self.browser.find_elements(By.CSS_SELECTOR, selector)[:1]]
            except (StaleElementReferenceException, ElementClickInterceptedException):  # redrawn in between
                return False

        wait_for(clicked, selector)

    def search(self, text):
        box = self.browser.find_element(By.ID, "search")
        box.clear()
        box.send_keys(text)
        # The start of the text may find the same rows, and the search for the whole would then undo a click.
        searched = "return new URLSearchParams(location.hash.slice(1)).get('search')"
        wait_for(lambda: self.browser.execute_script(searched) == text)

    def errors(self):
        return [entry["message"] for entry in self.browser.get_log("browser") if entry["level"] == "SEVERE"]

    def find(self, selector):
        wait_for(lambda: self.texts(selector), selector)
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def press(self, key):
        ActionChains(self.browser).send_keys(key).perform()

    def submit(self, **fields):
        """Fill in the open dialog, and send it."""
        for name, value in fields.items():
            control = self.find(f"dialog [name={name}]")
            if control.tag_name == "select":
                Select(control).select_by_value(value)
            else:
                control.clear()
                control.send_keys(value)
        self.click("dialog .primary")

    def run(self, script):
        return self.browser.execute_script(script)
