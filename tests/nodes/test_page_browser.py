"""The page in a real browser, served by the real server from node states that the test sets."""

import threading
from ipaddress import IPv4Address

import pytest

from ami_core.control.executor import State
from ami_nodes.common.states import OpenEpisode
from ami_nodes.console.access import Access
from ami_nodes.console.server import Server
from page_bench import PageBench

expect = pytest.importorskip("playwright.sync_api").expect
LOOPBACK = IPv4Address("127.0.0.1")


@pytest.fixture
def serve(page):
    servers = []

    def start(bench):
        servers.append(server := Server(LOOPBACK, 0, Access(LOOPBACK, None), bench))
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        return bench

    expect.set_options(timeout=30_000)
    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def test_keys_do_in_trials_what_the_page_says(page, serve, tmp_path):
    bench = serve(PageBench("trials", tmp_path))
    expect(page.locator("#phase")).to_have_text("Ready.")
    for button in ("#stop", "[data-command=home]"):
        page.focus(button)
        with page.expect_response("**/press"):
            page.keyboard.press("Enter")
    assert bench.calls == ["stop", "home"]
    with page.expect_response("**/press"):
        page.click("[data-command=home]")
    page.keyboard.press("Enter")  # A click leaves the focus on no button.
    expect(page.locator("#verdicts")).to_be_visible()
    assert bench.calls[2:] == ["home", "start"]

    page.keyboard.type("slipped 2 times")
    page.keyboard.press("Enter")
    expect(page.locator("#answer")).to_contain_text("Choose a verdict")
    assert page.input_value("#note") == "slipped 2 times" and bench.calls[-1] == "start"
    page.evaluate("document.getElementById('note').value = ''")
    page.keyboard.type("3 cm off")
    assert page.input_value("#note") == "3 cm off" and not page.locator(":checked").count()
    page.keyboard.press("Enter")
    page.keyboard.press("2")
    assert not bench.session.log.results
    page.keyboard.press("Enter")
    expect(page.locator("#progress")).to_have_text("Trial 2 of 4")
    assert [(result.ending, result.note) for result in bench.session.log.results.values()] == [("missed", "3 cm off")]
    page.click("summary")
    page.click("#amend >> text=Dropped")
    expect(page.locator("#answer")).to_contain_text("now kept as 'dropped'")


def test_a_phone_keeps_stop_in_view_one_browser_steers_and_stale_values_are_marked(page, serve):
    page.set_viewport_size({"width": 390, "height": 500})
    bench = serve(PageBench("teleoperation"))
    bench.report("scribe", episode=OpenEpisode(name="e", seconds=125, moved=True, faulted=False))
    bench.report("executor", state=State.FAULTED, message="a long cause, " * 12)
    expect(page.locator("#recording")).to_have_text("● REC 125 s")
    for place in ("0", "document.body.scrollHeight"):
        page.evaluate(f"scrollTo(0, {place})")
        expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
    assert page.evaluate("scrollY > 0 && document.documentElement.scrollWidth <= innerWidth")

    page.keyboard.down("Space")
    expect(page.locator("#steering")).to_contain_text("you are not steering. A long cause")
    bench.report("executor", state=State.RUNNING, operator=True)
    expect(page.locator("#steering")).to_have_text("You are steering.")
    other = page.context.browser.new_page()
    other.goto(page.url)
    expect(other.locator("#steering")).to_have_text("Another browser is steering.")
    other.keyboard.down("KeyW")
    other.keyboard.down("Space")
    expect(other.locator("#answer")).to_contain_text("You are not steering")
    assert not any(axes[0] for axes, _ in bench.joys)

    expect(page.locator("#cameras")).to_contain_text("40 ms old")
    page.context.set_offline(True)
    expect(page.locator("#state")).to_have_text("No connection")
    expect(page.locator("#recording")).to_be_hidden()
    expect(page.locator("#cameras")).to_have_text("wrist: not live")
    assert "You are steering" not in page.inner_text("body")
