# SPDX-License-Identifier: Apache-2.0
"""The flame graph, on planted profiles, in the self-contained page."""

import random

import pytest
from selenium.webdriver import ActionChains, Keys

from dashboard import Dashboard, patiently
from planted_profile import (AWKWARD_TEXTS, MAIN, MS, QUERY, RENDER, Frame, Planted, awkward,
                             regression, shop)

CANVAS_POINT = """
const canvas = document.querySelector('canvas'), [share, depth, row] = arguments;
const box = canvas.getBoundingClientRect(), near = (depth + 0.5) * row;
const x = box.width * share, y = canvas.closest('.upward') ? box.height - near : near;
const pixel = canvas.getContext('2d').getImageData(x, y, 1, 1).data;
return [Math.round(box.x + x), Math.round(box.y + y), [...pixel]];
"""


class Graph(Dashboard):
    """A place is a share of the graph's width, and a row counted from the root's side."""

    row_height = 16

    def _locate(self, share, depth):
        patiently(lambda: self.find("canvas").size["width"], "the graph")
        return self.driver.execute_script(CANVAS_POINT, share, depth, self.row_height)

    def colour(self, share, depth):
        return self._locate(share, depth)[2]

    def point_at(self, share, depth):
        actions = ActionChains(self.driver, duration=0)
        actions.w3c_actions.pointer_action.move_to_location(*self._locate(share, depth)[:2])
        return actions

    def shows(self, share, depth, *lines):
        """The tooltip there begins with these lines."""
        def tooltip():
            self.point_at(share, depth).perform()
            return self.text("[role=tooltip]").split("\n")

        try:
            patiently(lambda: tooltip()[:len(lines)] == list(lines), "the tooltip")
        except AssertionError:
            assert tooltip() == list(lines)

    def selected(self, name):
        patiently(lambda: self.text(".flame-selection strong") == name, f"{name} to be selected")

    def tree(self):
        return [row.split("\n") for row in
                self.driver.execute_script("return [...document.querySelectorAll("
                                           "'[role=rowgroup] [role=row]')].map(r => r.innerText)")]


@pytest.fixture(scope="module")
def server(start_module_server):
    return start_module_server("event")


@pytest.fixture
def show(server, browser):
    graph = Graph(browser, server)

    def show(planted, suffix=".html"):
        browser.get(server.api.url(planted.store(server, "planted") + suffix))
        graph.find("h1")
        return graph

    yield show
    assert graph.complaints() == []


def test_frames_are_in_name_order_and_as_wide_as_their_cost(show):
    graph = show(shop())
    assert graph.driver.title == "CPU profile"
    graph.sees("2 s · 200 samples")
    graph.shows(0.5, 0, "all", "Total", "2 s (100%)")
    graph.shows(0.38, 2, "App\\Db\\Link::query", "/srv/app/Link.php:40", "Total", "790 ms (39.5%)",
                "Self", "390 ms (19.5%)", "Samples", "79")
    # Lines 7 and 9 are one box, which names the heavier.
    graph.shows(0.41, 2, "App\\render", "/srv/app/view.php:7", "Total", "1.2 s (60%)")
    graph.shows(0.88, 3, "json_encode", "PHP built-in", "Total", "1 s (50%)")
    graph.shows(0.91, 3, "")
    assert graph.colour(0.88, 3)[3] == 255 and graph.colour(0.91, 3)[3] == 0


def test_a_click_zooms_and_escape_returns(show):
    graph = show(shop())
    graph.point_at(0.1, 2).click().perform()
    graph.selected("App\\Db\\Link::query")
    graph.sees("/srv/app/Link.php:40", ".flame-selection")
    graph.shows(0.99, 2, "App\\Db\\Link::query")
    graph.shows(0.49, 3, "json_encode", "PHP built-in", "Total", "400 ms (20%)")
    graph.press(Keys.ESCAPE)
    graph.shows(0.99, 2, "App\\render")


def test_zooming_by_steps_and_panning(show):
    graph = show(shop())
    graph.find("[role=application]").send_keys("+")  # The middle half is in view.
    graph.shows(0.35, 2, "App\\render")
    graph.shows(0.25, 2, "App\\Db\\Link::query")
    graph.point_at(0.1, 1).click_and_hold().move_by_offset(900, 0).release().perform()
    graph.shows(0.75, 2, "App\\Db\\Link::query")
    graph.shows(0.82, 2, "App\\render")
    assert not graph.all(".flame-selection strong"), "a drag is no click"


def test_a_right_click_opens_the_menu_of_that_frame(show):
    graph = show(shop())
    graph.point_at(0.1, 2).context_click().perform()
    graph.click("Zoom to this frame")
    graph.selected("App\\Db\\Link::query")
    assert not graph.all("[role=menu]")


@pytest.mark.parametrize("search, share", [
    ("JSON_encode", "70% matched (1.4 s)"),
    ("App\\Db\\Link", "39.5% matched"),  # As a regular expression it would match nothing.
    ("^app.*(query|render)$|json", "99.5% matched"),  # Nested matches count once.
    ("file:view.php", "60% matched"),
    ("((", "No match"),
])
def test_search_gives_the_matched_share(show, search, share):
    graph = show(shop())
    graph.type("[type=search]", search)
    graph.sees(share, "output")


def test_search_colours_matches_and_steps_through_them(show):
    graph = show(shop())
    before = graph.colour(0.8, 3)
    graph.press("/")
    graph.press("json", Keys.ENTER)
    graph.sees("1 s (50%)", ".flame-selection")
    assert graph.colour(0.8, 3) not in (before, [0, 0, 0, 0]) and graph.colour(0.8, 2)[3] < 255
    graph.press(Keys.ENTER)
    graph.sees("400 ms (20%)", ".flame-selection")


def test_the_keyboard_moves_zooms_and_opens_the_menu(show):
    graph = show(shop())
    graph.find("[role=application]").send_keys(Keys.UP, Keys.UP)
    graph.selected("App\\render")
    graph.press(Keys.LEFT, Keys.ENTER)
    graph.selected("App\\Db\\Link::query")
    graph.shows(0.99, 2, "App\\Db\\Link::query")
    graph.press(".")
    graph.sees("Find everywhere", "[role=menu]")
    graph.press(Keys.DOWN, Keys.ENTER)
    graph.sees("39.5% matched")
    graph.press(Keys.DOWN)
    graph.selected("main")


def test_reverse_merges_from_the_leaf_and_keeps_threads_first(show):
    graph = show(shop(), ".html?reverse")
    assert not graph.all(".upward")
    graph.shows(0.9, 1, "json_encode", "PHP built-in", "Total", "1.4 s (70%)")
    graph.shows(0.9, 2, "App\\render", "/srv/app/view.php:7", "Total", "1 s (50%)")
    graph.shows(0.9, 3, "main")

    graph = show(Planted().add([Frame("[httpd tid=1]", "thread"), MAIN, RENDER], 3), "?reverse")
    for depth, name in enumerate(["all", "[httpd tid=1]", "App\\render", "main", ""]):
        graph.shows(0.5, depth, name)


def test_php_only_charges_native_frames_to_their_caller(show):
    memcpy = Frame("memcpy", "native")
    graph = show(Planted().add([MAIN, RENDER, memcpy], 5).add([MAIN, RENDER, memcpy, QUERY], 3)
                 .add([MAIN, memcpy], 2))
    graph.click("PHP only")
    graph.shows(0.7, 1, "App\\render", "/srv/app/view.php:7", "Total", "80 ms (80%)", "Self",
                "50 ms (50%)")
    graph.shows(0.2, 2, "App\\Db\\Link::query")
    graph.shows(0.9, 1, "[outside PHP]", "Other", "Total", "20 ms (20%)")


def test_time_order_places_calls_and_merged_joins_them(show):
    graph = show(Planted("wall", seconds=1).add(["main", "z"], 20, at=100 * MS)
                 .add(["main", "a"], 10, at=300 * MS).add(["main", "z"], 30, at=600 * MS))
    graph.sees("500 ms", ".flame-axis")
    graph.shows(0.05, 1, "")
    graph.shows(0.2, 2, "z", "PHP", "Total", "200 ms (33.3%)", "Self", "200 ms (33.3%)", "Start",
                "100 ms")
    graph.shows(0.35, 1, "main", "PHP", "Total", "300 ms (50%)")
    graph.shows(0.5, 1, "")
    graph.shows(0.88, 2, "z", "PHP", "Total", "300 ms (50%)")
    graph.click("Merged")
    graph.shows(0.2, 2, "z", "PHP", "Total", "500 ms (83.3%)")


def test_a_comparison_is_coloured_by_change_per_request(show):
    graph = show(regression())  # gone, slow and steady take 1, 4 and 10 fifteenths
    graph.shows(0.3, 2, "slow", "PHP", "Change", "+20 ms (200%)", "Baseline", "10 ms", "Now",
                "30 ms")
    graph.shows(0.05, 2, "gone", "PHP", "Change", "−10 ms (gone)")
    gone, slow, steady = (graph.colour(share, 2) for share in (0.05, 0.3, 0.9))
    assert slow[0] > slow[2] + 80 and gone[2] > gone[0] + 50 and steady[0] == steady[2]
    graph.click("Call tree")
    by_growth = ["all", "main", "slow", "steady", "gone"]
    patiently(lambda: [row[-1] for row in graph.tree()] == by_growth, "the tree")


def test_the_tree_output_opens_and_closes(show):
    graph = show(shop(), ".tree.html")
    assert graph.tree()[2:4] == [["60%", "1.2 s", "200 ms", "App\\render"],
                                 ["50%", "1 s", "1 s", "json_encode"]]
    graph.find("[role=treegrid]").send_keys(Keys.DOWN, Keys.DOWN, Keys.DOWN, Keys.LEFT)
    patiently(lambda: graph.tree()[3][-1] == "App\\Db\\Link::query", "render to close")


def test_width_height_and_minwidth_are_pixels(show):
    planted = Planted().add(["a"], 98).add(["b"], 2)
    graph = show(planted, ".html?width=800&height=30&minwidth=15")
    graph.row_height = 30
    graph.shows(0.99, 1, "b")
    assert graph.find("canvas").size["width"] == 800
    show(planted, ".html?width=800&height=30&minwidth=17").shows(0.99, 1, "")
    graph.shows(0.9, 1, "a")


def test_dark_follows_the_system(show):
    graph = show(shop())
    assert min(graph.colour(0.8, 2)[:3]) > 150
    graph.use_system_theme("dark")
    patiently(lambda: min(graph.colour(0.8, 2)[:3]) < 100, "dark frames")


def test_a_saved_file_works_and_shows_markup_as_text(show, server, tmp_path):
    saved = tmp_path / "saved.html"
    saved.write_bytes(server.api.get(awkward().store(server, "awkward") + ".html").body)
    graph = show(shop())
    graph.driver.get(saved.as_uri())
    graph.shows(2.5 / len(AWKWARD_TEXTS), 1, "<img src=x onerror=\"document.title='run'\">",
                "/lib/<b>.so")
    graph.sees("</script><i>note")
    graph.click("Call tree")
    names = "return [...document.querySelectorAll('[role=row] .mono')].map(n => n.textContent)"
    patiently(lambda: sorted(graph.driver.execute_script(names)[1:]) == sorted(AWKWARD_TEXTS),
              "every name")
    assert graph.driver.title == "</title><b>&amp;" and not graph.all("img, b")
    assert graph.driver.execute_script("return performance.getEntriesByType('resource')") == []


def test_the_trunk_is_scrolled_past(show):
    trunk = [f"outer{index}" for index in range(60)]
    graph = show(Planted().add([*trunk, "a", *trunk], 1).add([*trunk, "b"], 1))
    graph.shows(0.75, 3, "b")
    graph.sees("58 outer frames")
    graph.find(".flame-outer").click()
    graph.shows(0.75, 0, "all")
    show(Planted().add([*trunk, "leaf"], 1), "?reverse").shows(0.5, 1, "leaf")


def test_an_empty_profile_says_so(show):
    show(Planted()).sees("No samples")


def test_a_deep_and_wide_profile(show):
    chance = random.Random(1)
    planted = Planted().add([*["recurse"] * 4000, "needle"], 10_000)
    for _ in range(10_000):
        planted.add(["wide", *(f"f{chance.randrange(50)}" for _ in range(6))], 1)
    graph = show(planted)
    graph.shows(0.75, 1, "wide", "PHP", "Total", "100 s (50%)")
    graph.type("[type=search]", "needle", Keys.ENTER)
    graph.selected("needle")
    window, outline = graph.find("canvas").rect, graph.find(".flame-outline.selected").rect
    patiently(lambda: abs(graph.find(".flame-outline.selected").rect["y"] - window["y"]) < 200,
              "the needle to be scrolled into view")
    assert outline["width"] >= window["width"] - 2
    graph.click("Reverse")
    graph.shows(0.75, 1, "needle")
