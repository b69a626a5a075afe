"""In a real browser, the built site and the reports fit a phone and a desktop.

`make test-layout` builds the site and runs these. They use the browser that PCFS_BROWSER names,
or else the Chromium or Chrome on the PATH.
"""

import os
import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread

import numpy as np
import pandas as pd
import pytest
from command import pcfs

from pcfs_nb.reporting._page import Answer, write_page

pytestmark = pytest.mark.browser

SITE = Path(__file__).parents[1] / "_docs"
PAGES = sorted(path.relative_to(SITE).as_posix() for path in SITE.rglob("*.html")) or ["index.html"]
INTERNALS = (SITE.parent / "_quarto.yml").read_text(encoding="utf-8").split("section: Internals")[1]
MEASURE = Path(__file__).with_name("layout.js").read_text(encoding="utf-8")
PHONE, DESKTOP = 390, 1280
HEIGHT = 300  # A low window has less to paint.


@pytest.fixture(scope="module")
def tab():
    from playwright.sync_api import sync_playwright

    named = os.environ.get("PCFS_BROWSER")
    names = [named] if named else ["chromium", "chromium-browser", "google-chrome"]
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.exit(
            f"Found no {' or '.join(names)}. Install Chromium, or set PCFS_BROWSER to it.", 1
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])
        yield browser.new_page(viewport={"width": DESKTOP, "height": HEIGHT})
        browser.close()


class QuietHandler(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=3600")  # Styles and scripts load only once.
        super().end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def site():
    """The address of the built site, whose scripts do not run from a file."""
    if not (SITE / "index.html").exists():
        pytest.fail("The site is not built. Run `make docs` first.", pytrace=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=SITE)) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def faults(tab, address, *, phone_tables_may_scroll=False):
    """Load a page once, and measure it at both widths, starting from the one that the tab has."""
    tab.goto(address)
    found = []
    for width in sorted((PHONE, DESKTOP), key=lambda each: each != tab.viewport_size["width"]):
        tab.set_viewport_size({"width": width, "height": HEIGHT})
        options = {"tablesMayScroll": phone_tables_may_scroll and width == PHONE}
        found += [f"at {width} px, {fault}" for fault in tab.evaluate(MEASURE, options)]
    return found


def is_internal(page):
    return f"- {page.removesuffix('.html')}.ipynb" in INTERNALS


def require_none(found):
    if found:
        pytest.fail("\n".join(found), pytrace=False)


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.slow] * is_internal(page)) for page in PAGES]
)
def test_a_page_of_the_site_fits(tab, site, page):
    require_none(faults(tab, f"{site}/{page}", phone_tables_may_scroll=True))


@pytest.mark.parametrize(
    "anchor", ["pns_bounds", "PCFS", "PCFS.always_keep", "PCFS.fit.sample_weight"]
)
def test_searching_for_a_name_opens_its_definition(tab, site, anchor):
    name = anchor.rpartition(".")[2]
    tab.set_viewport_size({"width": DESKTOP, "height": HEIGHT})
    tab.goto(f"{site}/index.html")
    tab.click("#quarto-search button")
    tab.fill(".aa-Input", name)
    tab.locator(".aa-Item a").first.click()
    tab.wait_for_url(f"**/*#{anchor}")
    target = tab.locator(".api:target > h3, .api :target")
    assert target.inner_text().split()[0] == name
    tab.wait_for_timeout(500)
    bar = tab.locator("#quarto-header").bounding_box()
    assert bar["y"] + bar["height"] <= target.bounding_box()["y"] < HEIGHT


def test_the_search_finds_internal_names_below_the_public_ones(tab, site):
    def hits(query):
        tab.goto(f"{site}/index.html")
        tab.click("#quarto-search button")
        tab.fill(".aa-Input", query)
        tab.locator(".aa-Item a").first.wait_for()
        return [link.get_attribute("href") for link in tab.locator(".aa-Item a").all()]

    tab.set_viewport_size({"width": DESKTOP, "height": HEIGHT})
    assert hits("labelled_rows_likelihood")[0].endswith("#def-labelled_rows_likelihood")
    assert 'id="def-labelled_rows_likelihood"' in (SITE / "bias/labels.html").read_text("utf-8")
    assert hits("Corrected")[0].endswith("#Corrected")  # and not the internal `corrected`


@pytest.mark.parametrize(
    ("word", "page"),
    [("install", "index"), *((word, "guide/verdicts") for word in ("tied", "stable", "corrected"))],
)
def test_the_search_finds_the_page_that_defines_a_word(tab, site, word, page):
    tab.set_viewport_size({"width": DESKTOP, "height": HEIGHT})
    tab.goto(f"{site}/api.html")
    tab.click("#quarto-search button")
    tab.fill(".aa-Input", word)
    (hits := tab.locator(".aa-Item a")).first.wait_for()
    place = int(word == "corrected")  # after the class
    assert f"{page}.html" in hits.nth(place).get_attribute("href")


def test_the_search_leaves_out_source_code(site):
    index = (SITE / "search.json").read_text(encoding="utf-8")
    assert "collider bias" in index and "np.flatnonzero" not in index


LONG = [
    "systolic_blood_pressure_at_first_admission_mmHg",
    "Did the patient take the prescribed dose on every day of the first week?",
    "HospitalAnxietyAndDepressionScaleTotalScoreAtBaseline",
]


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    rng, n = np.random.default_rng(0), 600
    pressure, took, noise = rng.normal(size=n), rng.random(n) < 0.5, rng.normal(size=n)
    ward = rng.choice(["cardiology_and_vascular_surgery", "general_internal_medicine"], n)
    cured = pressure + 2 * took + (ward == ward[0]) + rng.logistic(size=n) > 1.5
    columns = dict(zip(LONG, (130 + 15 * pressure, took, noise), strict=True))
    columns |= {"ward_of_the_first_admission": ward, "hospital": rng.choice(list("ABC"), n)}
    path = tmp_path_factory.mktemp("table") / "patients_of_three_hospitals_first_admissions.csv"
    pd.DataFrame(columns | {"cured": cured}).to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    "arguments",
    [["select", "--environment", "hospital"], ["pns", "--when", f"{LONG[0]} >= 130"]],
    ids=["select", "pns"],
)
def test_the_report_on_a_table_fits(tab, table, tmp_path, arguments):
    report = tmp_path / "report.html"
    done = pcfs(*arguments, table, "--target", "cured", "--report", report)
    assert done.code == 0, done.err
    assert LONG[0] in report.read_text(encoding="utf-8")
    require_none(faults(tab, report.as_uri()))


def test_a_folded_section_opens_and_prints_and_no_flag_is_broken(tab, tmp_path):
    cure = "Give --population-labels. " * 40
    page = {"lead": "", "answer": Answer([cure], [], [], []), "shown": [], "settings": {}}
    tab.set_viewport_size({"width": PHONE, "height": HEIGHT})
    tab.goto(write_page(tmp_path / "r.html", "A", {"Methods": ["By hand."]}, **page).as_uri())
    words = tab.get_by_text("By hand.")
    assert not words.is_visible()
    assert tab.locator("details p").count() == 0  # which only Chromium could print
    tab.emulate_media(media="print")
    assert words.is_visible()
    tab.emulate_media(media="screen")
    tab.get_by_text("Methods").click()
    assert words.is_visible()
    n_lines = tab.locator(".flag").evaluate_all("all => all.map(f => f.getClientRects().length)")
    assert n_lines == [1] * 40


@pytest.mark.filterwarnings("ignore::pcfs_nb.core.errors.PCFSWarning")
@pytest.mark.parametrize("kind", ["trial", "map"])
def test_the_report_on_pictures_fits(tab, tmp_path, kind):
    from pcfs_nb import occlusion_map, occlusion_trial
    from pcfs_nb.reporting.trial_report import write_trial_report
    from pcfs_nb.vision.animals import make_animals

    def sees_a_red_nose(batch):
        return ((batch[:, 0] - batch[:, 1]).amax((1, 2)) > 0.6).long()

    images, _, masks = make_animals(40, part_rate=1, random_state=0)
    parts = {f"{name}_as_outlined_in_the_second_round_of_drawing": masks[name] for name in masks}
    if kind == "trial":
        result = occlusion_trial(sees_a_red_nose, images, parts)
    else:
        result = occlusion_map(sees_a_red_nose, images, grid=4)
    require_none(faults(tab, write_trial_report(result, tmp_path / "report.html").as_uri()))


WIDE = '<div style="width: 600px">wide</div>'
TABLE = "<table style='display: block; overflow: auto; {}'><td><div style='width: {}px'>x</table>"
SHADOW = "background: linear-gradient(white, black) local"
BAD = {
    "page": (WIDE, "the page is", [PHONE]),
    "code": (f"<pre style='overflow: auto'>{'x' * 300}</pre>", "code", [PHONE, DESKTOP]),
    "equation": (f"<div style='overflow: hidden'><div class=katex>{WIDE}", "equation", [PHONE]),
    "raw TeX": ("<span class=math>x^2</span>", "not typeset", [PHONE, DESKTOP]),
    "no shadow": (TABLE.format("", 600), "table", [PHONE]),
    "desktop table": (TABLE.format(SHADOW, 2000), "table", [DESKTOP]),
    "margin": (f"<main style='width: 99px'><table><td>{'x' * 30}", "sticks out", [PHONE, DESKTOP]),
    "short box": ("<p style='height: 9px; overflow: auto'>x", "hidden below", [PHONE, DESKTOP]),
    "alt": ("<img alt=' '>", "no alt text", [PHONE, DESKTOP]),
    "fold": (f"<details><summary>Source</summary>{WIDE}</details>", "the page is", [PHONE]),
}


@pytest.mark.parametrize(("html", "fault", "widths"), BAD.values(), ids=BAD)
def test_a_bad_page_is_caught(tab, tmp_path, html, fault, widths):
    (path := tmp_path / "bad.html").write_text(f"<!DOCTYPE html>{html}")
    found = faults(tab, path.as_uri(), phone_tables_may_scroll=True)
    assert sorted(int(each.split()[1]) for each in found) == widths, found
    assert all(fault in each for each in found), found


def test_a_report_may_not_scroll_even_with_a_shadow(tab, tmp_path):
    (path := tmp_path / "bad.html").write_text(f"<!DOCTYPE html>{TABLE.format(SHADOW, 600)}")
    assert not faults(tab, path.as_uri(), phone_tables_may_scroll=True)
    assert len(faults(tab, path.as_uri())) == 1
