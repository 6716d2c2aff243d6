# SPDX-License-Identifier: Apache-2.0
"""Headless Chromium, through selenium."""

from selenium import webdriver
from selenium.webdriver.chrome.service import Service

from . import build

FLAGS = ("--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
         "--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server "
         "--window-size=1366,900").split()


def start():
    options = webdriver.ChromeOptions()
    options.binary_location = build.find_program("chromium")
    for flag in FLAGS:
        options.add_argument(flag)
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, "
                         "EXCLUDE localhost")
    if build.IS_ROOT:
        options.add_argument("--no-sandbox")  # Chromium does not start as root otherwise.
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(build.find_program("chromedriver")), options=options)


def console_errors(driver):
    """Script errors, CSP violations and failed loads since the last call."""
    return [entry["message"] for entry in driver.get_log("browser") if entry["level"] == "SEVERE"]


def sign_in(driver, server):
    """Answers the server's Basic challenge once; Chromium then remembers the password."""
    user, password = server.options.auth
    driver.get(server.api.url("/api/mode").replace("://", f"://{user}:{password}@"))


def reset(driver):
    driver.get("about:blank")
    driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": []})
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    driver.set_window_size(1366, 900)
    console_errors(driver)
