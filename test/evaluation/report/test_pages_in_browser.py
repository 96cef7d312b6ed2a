import os
import shutil

import pytest
from made_up_flights import EPOCH_NS, estimates, reported
from pymavlink.dialects.v20 import common
from selenium import webdriver

from lbc_pose.cli.main import main
from lbc_pose.estimation.states import Cause
from lbc_pose.measurements import LinkMessage

CHROMIUM, DRIVER = shutil.which("chromium"), shutil.which("chromedriver")
FLAGS = ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-background-networking")
FLAGS += ("disable-component-update", "disable-sync", *["no-sandbox"] * (os.geteuid() == 0))
TEXT = '"><u id=intruder>$x$ &amp; é'

pytestmark = pytest.mark.skipif(not (CHROMIUM and DRIVER), reason="needs chromium and chromedriver")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    for flag in FLAGS:
        options.add_argument(f"--{flag}")
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as browser:
        browser.set_network_conditions(offline=True, latency=0, throughput=0)
        yield browser


@pytest.fixture(scope="module")
def folder(tmp_path_factory, ship):
    folder, mavlink = tmp_path_factory.mktemp("pages") / TEXT, common.MAVLink(None)
    traffic = [LinkMessage(EPOCH_NS, True, mavlink.statustext_encode(4, TEXT[:20].encode()).pack(mavlink))]
    flown = estimates(losses=[(at, at + at / 10, Cause.OBSCURED, TEXT) for at in (1, 3, 7)])
    reported(folder, ship, flown, traffic=traffic, notes=[TEXT], source=TEXT, settings={TEXT: TEXT})
    assert main(["compare", str(folder), str(folder), "--out", str(folder)]) == 0
    return folder


def show(browser, path, width):
    screen = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
    browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)
    browser.get(path.as_uri())


@pytest.mark.parametrize("name", ["report.html", "comparison.html"])
def test_a_page_is_whole_offline_fits_a_phone_and_keeps_text_as_text(browser, folder, name):
    show(browser, folder / name, 390)
    ask = browser.execute_script
    ask("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert TEXT in ask("return document.body.innerText") and not browser.find_elements("id", "intruder")
    assert not browser.get_log("browser") and not ask("return performance.getEntriesByType('resource')")
    assert ask("return [...document.images].every(each => each.naturalWidth > 0)")
    assert ask("return [...document.links].every(each => document.querySelector(each.hash))")
    assert ask("return document.documentElement.scrollWidth") <= 390


def test_the_verdict_comes_first_and_leads_to_its_interval(browser, folder):
    show(browser, folder / "report.html", 1280)
    headline = browser.find_element("css selector", "body > :first-child h1")
    assert headline.text.startswith("FAIL The pose was lost for 0.7 s") and headline.rect["y"] < 100
    headline.find_element("tag name", "a").click()
    gravest, _, least = browser.find_elements("css selector", ":target article")
    assert all(words in gravest.text for words in ("0.70", "m up", "of ahead", TEXT, "Remedy"))
    assert gravest.find_element("tag name", "img").is_displayed() and not least.is_displayed()
    browser.find_element("css selector", ":target summary").click()
    assert least.is_displayed()
