import pytest
from fastapi.testclient import TestClient

from immucast.web import guard
from immucast.web.app import create_app
from tests.web.site import API, PAGE, submit


@pytest.fixture(scope="module")
def strict(client, booster_store):
    return create_app(booster_store.root, client.app.state.engine, rate_limit=2)


def statuses(app, *hosts, method="GET"):
    clients = [TestClient(app, client=(host, 1)) for host in hosts]
    return [one.request(method, "/api/challenges").status_code for one in clients]


def test_each_address_has_its_own_rate(strict):
    assert statuses(strict, *["192.0.2.1"] * 3, "192.0.2.2") == [200, 200, 429, 200]
    assert statuses(strict, "2001:db8::1", "2001:db8::2", "2001:db8::3") == [200, 200, 429]
    assert statuses(strict, *["127.0.0.1"] * 5) == [200] * 5
    refused = TestClient(strict, client=("192.0.2.1", 1)).get("/")
    assert 0 < int(refused.headers["Retry-After"]) <= 60


def test_uploads_and_forms_have_a_rate_of_their_own(strict, monkeypatch):
    monkeypatch.setattr(guard, "WRITES_A_MINUTE", 1)
    assert statuses(strict, "127.0.0.1", "127.0.0.1", method="POST") == [405, 429]


def test_large_requests_are_refused_with_or_without_a_stated_length(client):
    assert submit(client, "x", bytes(6 << 20)).status_code == 413
    start = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n'
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    chunks = iter([start, *[bytes(1 << 20)] * 6])
    assert client.post(f"{API}/submissions", content=chunks, headers=headers).status_code == 413
    assert client.get("/explore?q=" + "a" * 40_000).status_code == 414


def test_every_reply_forbids_foreign_and_inline_content(client):
    for address in ("/", "/none", "/api/subject", "/static/site.css"):
        headers = client.get(address).headers
        assert "default-src 'none'" in headers["Content-Security-Policy"]
        assert "unsafe" not in headers["Content-Security-Policy"]
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_over_tls_the_cookie_is_secure_and_bound_to_the_host(client):
    cookie = TestClient(client.app, base_url="https://testserver").get(PAGE).headers["set-cookie"]
    assert cookie.startswith("__Host-") and "Secure" in cookie
