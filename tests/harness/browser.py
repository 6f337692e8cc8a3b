"""A driver's page in headless Chromium, which can reach nothing but 127.0.0.1."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from selenium import webdriver
from selenium.common.exceptions import (
    ElementClickInterceptedException,
    NoSuchElementException,
    StaleElementReferenceException,
)
from selenium.webdriver.common.by import By

from harness import wait_for

_CUT_OFF = """
    const width = document.documentElement.clientWidth;
    return [...document.querySelectorAll("body, .rows, p, dd, td, button")]
        .filter((it) =>
            it.getBoundingClientRect().right > width || it.scrollWidth > it.clientWidth + 1)
        .map((it) => it.textContent.slice(0, 100));"""


class Page:
    def __init__(self, browser: webdriver.Chrome) -> None:
        self.browser = browser

    def resize(self, width: int, height: int = 800) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def script(self, code: str) -> Any:
        return self.browser.execute_script(code)

    def text(self, place: str) -> str:
        """Of the element with that id."""
        return self.browser.find_element(By.ID, place).text

    def shows(self, place: str, text: str) -> None:
        try:
            wait_for(lambda: text in self.text(place), f"{text!r} in #{place}", pause=0.2)
        except TimeoutError as error:
            error.add_note(f"{self.text('verdict')}\n{self.text(place)}")
            raise

    def state(self) -> str:
        """What gives the sentence at the top its colour."""
        return str(self.browser.find_element(By.ID, "verdict").get_attribute("class"))

    def click(self, selector: str) -> None:
        def clicked() -> bool:
            changing = (ElementClickInterceptedException, StaleElementReferenceException)
            with suppress(NoSuchElementException, *changing):
                self.browser.find_element(By.CSS_SELECTOR, selector).click()
                return True
            return False

        wait_for(clicked, selector, pause=0.2)

    def press(self, *keys: str) -> None:
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    def await_refreshes(self, count: int) -> None:
        """Until the page has asked the driver so many more times."""
        self.script("performance.clearResourceTimings()")
        asked = "return performance.getEntriesByName(location.origin + '/api/v1/status').length"
        wait_for(lambda: self.script(asked) > count, "the page to refresh", pause=0.2)

    def cut_off(self) -> list[str]:
        """The texts that cannot be read without scrolling sideways."""
        return list(self.script(_CUT_OFF))

    def photograph(self, name: str) -> None:
        """Saves the whole page in the folder that WEIR_SCREENSHOTS names, if it names one."""
        if folder := os.environ.get("WEIR_SCREENSHOTS"):
            width, height = self.script("return [innerWidth, innerHeight]")
            self.resize(width, self.script("return document.documentElement.scrollHeight"))
            self.browser.save_screenshot(f"{folder}/{name}.png")
            self.resize(width, height)


@contextmanager
def open_page(profile: Path) -> Iterator[Page]:
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    for switch in [
        *["headless", "no-sandbox", "disable-gpu", "disable-dev-shm-usage", "no-proxy-server"],
        *["disable-background-networking", "disable-component-update", "disable-quic"],
        "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        f"user-data-dir={profile}",
        "window-size=1400,1400",
    ]:
        options.add_argument(f"--{switch}")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as chromium:
        yield Page(chromium)
