"""The operator's page in Chromium, and who may use it."""

import json
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import numpy as np
import pytest
from selenium.webdriver import ActionChains

from ecojet import read_photo
from ecojet.controller.protocol import Output
from ecojet.frames.folders import find_labelled
from ecojet.model.file import save_model
from ecojet.station.config import read_config
from ecojet_host.demo.belt import Belt
from ecojet_host.demo.chip import HostChip
from helpers import ecojet
from host_helpers import chromium
from line_helpers import brightness_model, eventually, free_port, picture, problems, running, write_station

MARKUP = "<img src=x onerror=document.title=1337*2>"
WATCHED = 'source = "photos"\nwatch = true'
TOKEN = "0123456789abcdef"


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("profile")) as driver:
        yield driver


def find(browser, selector):
    return browser.find_elements("css selector", selector)


def text(browser, selector):
    return browser.execute_script("return document.querySelector(arguments[0])?.innerText ?? ''", selector)


def status_of(url, body=None, **headers):
    try:
        return urlopen(Request(url, body, headers)).status
    except HTTPError as error:
        return error.code


def test_the_operator_sees_the_line_and_corrects_a_label(browser, tmp_path):
    path = write_station(tmp_path, ["good", "good", "good", "dented"], f"name = '{MARKUP}'", WATCHED, page="port = 0")
    save_model(brightness_model(labels=(MARKUP, "good")), tmp_path / "model.ecojet")
    with running(path, shadow=True) as station:
        browser.get(station.page_url)
        eventually(lambda: text(browser, "#yield") == "75.0%" and find(browser, "figure .cell"))
        assert (text(browser, "#state"), text(browser, "h1"), text(browser, "figure b")) == ("RUNNING", MARKUP, MARKUP)
        assert "nothing is ejected" in text(browser, "#mode")
        frame, cell = find(browser, "figure img")[0].rect, find(browser, "figure .cell")[0].rect
        assert [cell["x"], cell["y"], cell["width"]] == pytest.approx(
            [frame["x"], frame["y"], frame["width"] / 2], abs=1
        )

        eventually(lambda: find(browser, "#live")[0].get_property("naturalWidth") == 32)
        ActionChains(browser).click_and_hold(find(browser, "#live")[0]).move_by_offset(125, 65).release().perform()
        assert text(browser, "#crop-text").startswith("train with --crop 1")

        for label, selector, words in (("../x", "#notice", "cannot name a class"), ("good", "figure button", "Saved")):
            find(browser, "figure input")[0].clear()
            find(browser, "figure input")[0].send_keys(label + "\n")
            eventually(lambda selector=selector, words=words: words in text(browser, selector))
        (tmp_path / "photos").rename(tmp_path / "away")
        eventually(lambda: text(browser, "#state") == "FAULT" and "watched folder" in text(browser, "#problems"))
        loaded = browser.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        assert all(name.startswith(station.page_url) for name in loaded)
    eventually(lambda: text(browser, "#state") == "NO ANSWER")
    assert browser.title == MARKUP

    assert ecojet("records", path, "--corrections", tmp_path / "fixed").returncode == 0
    corrected = find_labelled(tmp_path / "fixed", "train")
    assert (corrected.labels, np.array_equal(read_photo(corrected.paths[0]), picture("dented", 3))) == (["good"], True)


def test_a_gate_is_test_fired_from_our_page_and_from_no_other(browser, tmp_path):
    controller = '[controller]\nport = "port"\nbelt_mm_per_s = 1000\npart_mm = 10\ngate_mm = 150'
    path, pulses = write_station(tmp_path, tables=controller, page="port = 0"), []

    class Watched(HostChip):
        def run(self, inputs, received):
            outputs, sent = super().run(inputs, received)
            pulses.extend(outputs[outputs & int(Output.ACCEPT) > 0])
            return outputs, sent

    other_site = ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    with closing(Belt(Watched(), read_config(path), 1, tmp_path)) as belt, running(path) as station, other_site:
        belt.to_feed, done = 0, threading.Event()
        stepper = threading.Thread(target=lambda: [belt.step() for _ in iter(done.is_set, True)])
        stepper.start()
        threading.Thread(target=other_site.serve_forever, daemon=True).start()
        try:
            fire = (station.page_url + "test-fire", b'{"gate": "accept"}')
            eventually(lambda: status_of(*fire, **{"Content-Type": "application/json"}) == 409)
            eventually(lambda: json.load(urlopen(station.page_url + "status"))["line_stopped"])
            browser.get(f"http://127.0.0.1:{other_site.server_port}/")
            attempts = """const [url, body, done] = arguments, json = {"Content-Type": "application/json"};
                Promise.allSettled([{mode: "no-cors"}, {headers: json}, {mode: "no-cors", headers: json}]
                    .map(more => fetch(url, {method: "POST", body, ...more}))).then(done)"""
            browser.execute_async_script(attempts, fire[0], fire[1].decode())
            browser.get(station.page_url)
            button = eventually(lambda: find(browser, "#gates button:enabled"))[1]
            assert (button.text, pulses) == ("Test accept gate", [])
            button.click()
            eventually(lambda: pulses)
        finally:
            done.set()
            stepper.join()
            other_site.shutdown()


def test_without_a_token_only_loopback_names_are_served(tmp_path):
    with running(write_station(tmp_path, camera=WATCHED, page="port = 0")) as station:
        url, as_json = station.page_url, {"Content-Type": "application/json"}
        assert [status_of(url, Host=host) for host in ("localhost:1", "[::1]", "rebound.example")] == [200, 200, 403]
        assert status_of(url + "clear", b"{}", **as_json) == 204
        assert status_of(url + "clear", b"{}", Origin="http://other.example", **as_json) == 403
        assert status_of(url + "correct/1/1", b"[]", **as_json) == 400
        assert status_of(url + "picture/1/" + "9" * 30) == status_of(url + "static/../page.py") == 404


def test_with_a_token_nothing_is_served_without_it(browser, tmp_path):
    port = free_port()
    path = write_station(tmp_path, camera=WATCHED, page=f'port = {port}\ntoken = "{TOKEN}"')
    with running(path) as station:
        url = station.page_url
        assert {
            status_of(url + each) for each in ("", "status", "live", "rejects", "picture/1/2", "?token=%C3%A9")
        } == {401}
        browser.get(f"{url}?token={TOKEN}")
        eventually(lambda: text(browser, "#parts") == "2")
        assert browser.current_url == url
        with running(write_station(tmp_path / "b", camera=WATCHED, page=f"port = {port}")) as second:
            assert "There is no page" in problems(second)
            eventually(lambda: second.reporter.tally()["parts"] == 2)
