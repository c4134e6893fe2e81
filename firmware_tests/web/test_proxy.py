"""The page behind a real nginx, with the lines that the docs show. Visitors differ by their loopback addresses."""

import contextlib
import http.client
import json
import re
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from benchmarks import servers
from edge_pad._web.access import Access, TooManyTries

pytestmark = pytest.mark.native

PASSWORD = "of-the-page"


@pytest.fixture(scope="module")
def site(serve, tmp_path_factory):
    return serve(tmp_path_factory.mktemp("site"), "--allow-host", "cameras.example", EDGE_PAD_PAGE_PASSWORD=PASSWORD)


@pytest.fixture(scope="module")
def proxy(require, site, tmp_path_factory):
    require("nginx")
    docs = (Path(__file__).parents[2] / "docs" / "serve.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", docs, re.DOTALL)[1].replace("8750", str(urlsplit(site.url).port))
    with servers.nginx(tmp_path_factory.mktemp("nginx"), location) as server:
        yield server


def log_in(port, visitor, password, headers=()):
    """The status. A browser would send these headers."""
    host = f"cameras.example:{port}"
    headers = {"Host": host, "Origin": f"http://{host}", "Content-Type": "application/json", **dict(headers)}
    with contextlib.closing(http.client.HTTPConnection(servers.HOST, port, source_address=(visitor, 0))) as connection:
        connection.request("POST", "/api/session", json.dumps({"password": password}), headers)
        return connection.getresponse().status


def guesses(port, visitor):
    """Each claims to be from another address."""
    return [log_in(port, visitor, "wrong", {"X-Forwarded-For": f"192.0.2.{number}"}) for number in range(7)]


def test_wrong_passwords_lock_out_only_their_sender(proxy):
    assert guesses(proxy.port, "127.0.0.2") == [401] * 5 + [429] * 2
    assert [log_in(proxy.port, visitor, PASSWORD) for visitor in ("127.0.0.2", "127.0.0.3")] == [429, 200]


def test_only_the_proxy_may_say_who_the_visitor_is(site):
    assert guesses(urlsplit(site.url).port, "127.0.0.4") == [401] * 5 + [429] * 2


def test_a_proxy_is_this_machine_only_if_nothing_else_could_bring_the_name():
    assert Access("127.0.0.1", PASSWORD).proxy is None
    assert Access("0.0.0.0", PASSWORD, ["cameras.example"]).proxy is None


def test_a_proxy_elsewhere_is_named_by_its_address(serve, tmp_path):
    words = "--allow-host", "cameras.example", "--proxy", "127.0.0.5"
    port = urlsplit(serve(tmp_path, *words, EDGE_PAD_PAGE_PASSWORD=PASSWORD).url).port
    assert guesses(port, "127.0.0.5") == [401] * 7
    assert guesses(port, "127.0.0.1") == [401] * 5 + [429] * 2


@pytest.mark.parametrize("headers", [{"Origin": "http://other.example:8443"}, {"Sec-Fetch-Site": "same-site"}])
def test_other_sites_stay_out_when_the_proxy_drops_the_port(proxy, headers):
    assert log_in(proxy.port, "127.0.0.3", PASSWORD, headers) == 403


def test_a_browser_logs_in_on_the_proxys_port(proxy, browser):
    with browser.new_page() as page:
        page.goto(f"http://{servers.HOST}:{proxy.port}/")
        page.locator("input[type=password]").fill(PASSWORD)
        with page.expect_response("**/api/session") as answer:
            page.keyboard.press("Enter")
        assert answer.value.status == 200


def test_many_strangers_cannot_lock_out_an_address_that_has_logged_in():
    access = Access("127.0.0.1", PASSWORD)
    assert access.is_password(PASSWORD, "192.0.2.200")
    assert not any(access.is_password("wrong", f"192.0.2.{number}") for number in range(30))
    with pytest.raises(TooManyTries):
        access.is_password(PASSWORD, "192.0.2.100")
    assert access.is_password(PASSWORD, "192.0.2.200")


def test_the_addresses_of_one_ipv6_network_are_one_visitor():
    access = Access("127.0.0.1", PASSWORD)
    assert not any(access.is_password("wrong", f"2fff:0:0:1::{number}") for number in range(5))
    with pytest.raises(TooManyTries):
        access.is_password(PASSWORD, "2fff:0:0:1::99")
    assert access.is_password(PASSWORD, "2fff:0:0:2::1")
