import re
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect, sync_playwright

from monitor.data.model_file import save_model
from monitor.live.feeds.waveform_blocks import encode_block
from simulators.bearing import Bearing
from simulators.demo.plants import RATE, RPM, bearings
from tests.live.harness import TOPIC, Daemon, Gateway, Mosquitto, messages_of
from tests.plants import START, plant_model, plant_run

MARKUP = '<img src=x onerror="alert(1)"> &amp; 50%?=é'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser(program):
    chromium = program("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def site(browser, program, tmp_path, request):
    """A daemon and a page. No test may end with a script error, a blocked resource or an outside request."""
    train, env = getattr(request, "param", (plant_model, {}))
    save_model(train(), model := tmp_path / "plant.fw")
    with ExitStack() as stack:
        broker = stack.enter_context(Mosquitto(program("mosquitto"), tmp_path))
        arguments = "--model", model, "--broker", broker.url, "--topic", TOPIC
        daemon = stack.enter_context(Daemon(tmp_path, *arguments, env=env))
        gateway, page = stack.enter_context(Gateway(broker)), stack.enter_context(browser.new_page())
        problems = []
        page.on("pageerror", problems.append)
        page.on("console", lambda message: "Failed to load" in message.text or problems.append(message.text))
        page.on("request", lambda sent: daemon.url in sent.url or problems.append(sent.url))

        def open_with(*runs):
            gateway.publish(messages_of(runs, labelled=False))
            daemon.wait_for(sum(map(len, runs)))
            page.goto(daemon.url)

        daemon.wait_ready()
        yield SimpleNamespace(page=page, daemon=daemon, broker=broker, gateway=gateway, open_with=open_with)
        assert not problems


def leaking(name):
    return plant_run(60, 5, "leak", name=name)


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def test_the_worst_asset_comes_first_with_its_evidence_and_others_can_be_found(site):
    page, dead = site.page, plant_run(60, 6, name="a-dead-sensor")
    dead.values[30:, 4] = float("nan")
    site.open_with(plant_run(60, 4, name="b-healthy"), dead, leaking("c-leaking"))
    expect(page.locator("#fleet b").first).to_have_text("c-leaking")
    expect(page).to_have_title("(1) faultwatch")
    expect(page.locator(".summary")).to_contain_text(re.compile(r"leak, (over )?\d+% sure"))
    expect(page.locator(".blamed")).to_contain_text("flow")
    expect(page.locator(".bars")).to_have_count(2)
    peak = page.locator(".chart path").evaluate("path => path.getBBox().y")
    assert 0 <= peak < float(page.locator("line.limit").get_attribute("y1").rstrip("%"))

    page.get_by_label("Find an asset").fill("DEAD")
    expect(page.locator("#fleet b")).to_have_text(["a-dead-sensor"])
    page.locator("#fleet a").click()
    expect(page.locator("#asset")).to_contain_text("speed (dead)")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390


def test_an_operator_acknowledges_shelves_judges_and_exports_and_names_stay_text(site):
    page, asset, row = site.page, site.page.locator("#asset"), site.page.locator("#alarms .open")
    site.open_with(leaking(MARKUP))
    expect(asset.locator("h3")).to_have_text(MARKUP)
    press(asset, "Acknowledge")
    expect(row).to_contain_text("acknowledged")

    press(row, "Shelve")
    press(page.locator("#shelve"), "Shelve")
    expect(row).to_contain_text("shelved until")
    press(asset, "Unshelve")
    expect(row).not_to_contain_text("shelved until")

    press(row, "Verdict")
    expect(page.get_by_label("It was")).to_have_value("leak")
    expect(page.locator("#names option")).to_have_count(2)
    page.get_by_label("It was").fill("<b>seal</b>")
    page.keyboard.press("Enter")
    expect(row).to_contain_text("<b>seal</b>")
    expect(page.locator("#rates")).to_contain_text(re.compile(r"Fault detection[\d.]+%"))
    press(asset, "Verdict")
    press(page, "False alarm")
    expect(row).to_contain_text("false alarm")
    assert site.daemon.metric("false_alarm_ratio") > 0.9
    expect(page.locator("main img")).to_have_count(0)

    with page.expect_download() as download:
        press(page, "Export journal")
    assert "acknowledged" in download.value.path().read_text()


@pytest.mark.parametrize("site", [(lambda: bearings().model, {})], indirect=True)
def test_a_bearing_shows_its_spectrum_with_the_named_defect_marked(site):
    samples = Bearing("inner_race", seed=1).take(4 * RATE, 0.5)[:, None]
    site.gateway.publish([("plant/pump/data", encode_block(START, samples, RATE, RPM, None))])
    site.open_with()
    expect(site.page.locator(".defect")).to_have_count(4)
    expect(site.page.locator(".defect.named")).to_have_text("inner_race")
    expect(site.page.locator(".figures")).to_contain_text(re.compile(r"\d dB.*\d mm/s"))


def test_it_never_looks_well_without_the_broker_or_the_daemon(site):
    site.open_with(leaking("a"))
    status = site.page.locator("#status")
    expect(status).to_have_text("Watching")
    site.broker.stop()
    expect(status).to_contain_text("Not watching")
    site.daemon.stop()
    expect(status).to_contain_text("The monitor does not answer. This is how things stood at")
    press(site.page.locator("#asset"), "Acknowledge")
    expect(site.page.locator("#failure")).to_contain_text("does not answer")
    press(site.page, "Close")
    site.broker.start()
    site.daemon.start()
    expect(status).to_have_text("Watching")


@pytest.mark.parametrize("site", [(plant_model, {"FAULTWATCH_TOKEN": "a-long-enough-secret"})], indirect=True)
def test_it_asks_for_the_token_until_it_is_right_and_keeps_it_through_a_reload(site):
    page = site.page
    site.open_with()
    page.get_by_label("Token").fill("wrong")
    press(page, "Continue")
    expect(page.locator("#token output")).to_contain_text("token")
    page.get_by_label("Token").fill("a-long-enough-secret ")
    press(page, "Continue")
    expect(page.locator("#fleet")).to_have_text("No asset has published yet.")
    page.reload()
    expect(page.locator("#status")).to_have_text("Watching")
    expect(page.locator("#token")).to_be_hidden()
