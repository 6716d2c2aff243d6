# SPDX-License-Identifier: Apache-2.0
"""Drives the dashboard as a user does: by what things are called on the screen."""

from selenium.common import exceptions
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from harness import wait_until
from harness.browser import console_errors, sign_in

# Views redraw as they poll, so an element can vanish or move between finding and using it.
REDRAWN = (exceptions.StaleElementReferenceException, exceptions.ElementClickInterceptedException,
           exceptions.ElementNotInteractableException)

# Chromium keeps up to six connections open, and under prefork each holds a worker. The rest are
# for the test's own requests.
PREFORK_WORKERS = 9

# A reply can also move a control between the driver's aiming and its click, with no error. Such a
# click must do nothing, so that it can be made again.
AIM = """
const [target] = arguments;
target.scrollIntoView({block: 'center'});
window.aim?.abort();
window.aim = new AbortController();
for (const type of ['pointerdown', 'mousedown', 'click']) {
    addEventListener(type, (event) => {
        if (!target.contains(event.target)) {
            event.preventDefault();
            event.stopImmediatePropagation();
        } else if (type === 'click') aim.abort();
    }, {capture: true, signal: aim.signal});
}
"""
HAS_HIT = """
const hit = window.aim?.signal.aborted ?? true;
window.aim?.abort();
return hit;
"""
# Effects run after the next frame. Until then a new box may lack listeners, or reset its text.
AWAIT_EFFECTS = "requestAnimationFrame(() => setTimeout(arguments[0]))"
# One reply can start the next request, so the page must be at rest for several frames.
FOLLOW = """
const [fragment, done] = arguments;
location.hash = fragment;
let calm = 0;
(function check() {
    calm = document.querySelector('main :is([aria-busy=true], .loading)') ? 0 : calm + 1;
    if (calm > 3) done();
    else requestAnimationFrame(() => setTimeout(check));
})();
"""
FIND_CONTROL = """
const [name, within] = arguments;
const controls = document.querySelectorAll(`:is(${within}) :is(a[href], button, [role=option])`);
const names = (control) => [control.ariaLabel, control.title, control.innerText,
                            control.firstChild?.textContent];
return [...controls].find((control) => names(control).some((text) => text?.trim() === name));
"""
READ_TABLE = """
const table = document.querySelector(`table[aria-label="${arguments[0]}"]`);
if (!table) return [];
const titles = [...table.tHead.rows[0].cells].map((cell) => cell.textContent);
return [...table.tBodies[0].rows].filter((row) => row.cells.length === titles.length).map((row) =>
    Object.fromEntries(titles.map((title, at) => [title, row.cells[at].innerText.trim()])));
"""
# Axes and grids are grey, so coloured pixels are data.
COUNT_COLOURED_PIXELS = """
const canvas = document.querySelector(arguments[0]);
if (!canvas?.width) return 0;
const {data} = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
let count = 0;
for (let at = 0; at < data.length; at += 4) {
    const colour = [data[at], data[at + 1], data[at + 2]];
    if (data[at + 3] > 40 && Math.max(...colour) - Math.min(...colour) > 50) count++;
}
return count;
"""
MILLISECONDS = {"µs": 0.001, "ms": 1, "s": 1000, "min": 60_000}


def milliseconds(text):
    """Reads a duration as the dashboard shows it."""
    number, unit = text.replace("−", "-").split()[:2]
    return float(number) * MILLISECONDS[unit]


def patiently(action, what):
    def attempt():
        try:
            return action()
        except REDRAWN:
            return None

    return wait_until(attempt, what, interval=0.1)


class Dashboard:
    """Each method waits for what it needs. A selector is CSS."""

    def __init__(self, driver, server):
        self.driver = driver
        self.server = server
        self.clicks = 0
        if server.api.auth:
            sign_in(driver, server)

    def open(self, fragment=""):
        """Loads the page afresh, as when someone follows a shared link."""
        self.driver.get("about:blank")
        self.driver.get(self.server.api.url("/") + fragment)
        self.find("main")
        return self

    def follow(self, fragment):
        """Goes there as a link within the page does, and waits for the data."""
        self.driver.execute_async_script(FOLLOW, fragment)
        return self

    def resize(self, width, height=900):
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", {
            "width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.driver.execute_async_script(AWAIT_EFFECTS)
        return self

    @property
    def fragment(self):
        return self.driver.execute_script("return location.hash")

    def use_system_theme(self, theme):
        feature = {"name": "prefers-color-scheme", "value": theme}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [feature]})

    def all(self, selector):
        return self.driver.find_elements(By.CSS_SELECTOR, selector)

    def find(self, selector):
        return patiently(lambda: self.all(selector), selector)[0]

    def text(self, selector="main"):
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])].map((it) => it.innerText)"
            ".join('\\n')", selector)

    def sees(self, text, within="main"):
        try:
            patiently(lambda: text in self.text(within), repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}; the page says:\n{self.text()}") from None

    def stat(self, label):
        """A headline figure."""
        path = f'//*[@class="stat"][dt="{label}"]//*[contains(@class, "stat-value")]'
        return patiently(lambda: [it.text for it in self.driver.find_elements(By.XPATH, path)],
                         label)[0]

    def rows(self, table, until=bool):
        """The rows of a table as {column: text}, once until(rows) holds."""
        rows = []

        def ready():
            rows[:] = self.driver.execute_script(READ_TABLE, table)
            return until(rows)

        try:
            patiently(ready, f"the table {table}")
        except AssertionError as error:
            raise AssertionError(f"{error}; the page says:\n{self.text()}") from None
        return rows

    def coloured_pixels(self, canvas):
        return self.driver.execute_script(COUNT_COLOURED_PIXELS, canvas)

    def _click(self, locate, what):
        def attempt():
            element = locate()
            if not element:
                return False
            self.driver.execute_script(AIM, element)
            element.click()
            return self.driver.execute_script(HAS_HIT)

        patiently(attempt, what)
        self.clicks += 1

    def click(self, name, within="body"):
        """A link, button, tab or suggestion, by its text or its label."""
        self._click(lambda: self.driver.execute_script(FIND_CONTROL, name, within), repr(name))

    def click_first(self, selector):
        """For what has no name of its own."""
        self._click(lambda: next(iter(self.all(selector)), None), selector)

    def click_row(self, table, text):
        """The first row with that text."""
        def locate():
            rows = self.all(f'table[aria-label="{table}"] > tbody > tr')
            return next((row.find_element(By.TAG_NAME, "td") for row in rows if text in row.text),
                        None)

        self._click(locate, f"{text!r} in the table {table}")

    def _use(self, by, path, action):
        def attempt():
            elements = self.driver.find_elements(by, path)
            if elements:
                action(elements[0])
            return elements

        patiently(attempt, path)

    def choose(self, menu, option):
        path = f'//select[@aria-label="{menu}"]/option[.="{option}"]'
        self._use(By.XPATH, path, lambda element: element.click())

    def type(self, selector, *keys):
        """Replaces what a box holds."""
        def replace(box):
            self.driver.execute_async_script(AWAIT_EFFECTS)
            box.send_keys(Keys.CONTROL, "a", Keys.NULL, Keys.DELETE, *keys)

        self._use(By.CSS_SELECTOR, selector, replace)

    def press(self, *keys):
        self.driver.switch_to.active_element.send_keys(*keys)

    def complaints(self):
        """Script errors and CSP violations. A refused request is part of ordinary use."""
        return [message for message in console_errors(self.driver)
                if "Failed to load resource" not in message]
