"""The manual's own nginx configuration, with TLS, on loopback."""

import os
import re
import shutil
import socket
import ssl
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from immucast.web.state.database import open_database
from immucast.web.state.signup import change_signup
from immucast.web.state.teams import read_teams
from tests.web.site import PAGE, filled, form_key, serving

MANUAL = Path(__file__).parents[2] / "docs" / "hosting.md"
NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
pytestmark = pytest.mark.skipif(
    not (NGINX and shutil.which("openssl")), reason="nginx or openssl is not installed"
)


@contextmanager
def behind_nginx(folder, upstream):
    """Give a client that trusts the proxy's certificate alone, and has an address of its own."""
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -keyout privkey.pem -out fullchain.pem"
    subject = "-subj /CN=study -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *request.split(), *subject.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    site = re.search(r"```nginx\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    for documented, here in [
        ("listen 443", f"listen 127.0.0.1:{port}"),
        ("/etc/ssl/study", str(folder)),
        ("http://127.0.0.1:8000", upstream),
    ]:
        assert documented in site
        site = site.replace(documented, here)
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    scratch = " ".join(f"{kind}_temp_path {kind};" for kind in kinds)
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} "
        f"http {{ access_log off; {scratch} {site} }}"
    )
    trust = ssl.create_default_context(cafile=folder / "fullchain.pem")
    transport = httpx.HTTPTransport(verify=trust, local_address="127.0.0.2")
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "nginx.log"]) as proxy:
        try:
            while not (folder / "nginx.pid").exists():  # It is written once the port is held.
                assert proxy.poll() is None, (folder / "nginx.log").read_text()
                time.sleep(0.02)
            url = f"https://127.0.0.1:{port}"
            with httpx.Client(base_url=url, transport=transport, timeout=60, trust_env=False) as c:
                yield c
        finally:
            proxy.terminate()


def test_a_team_joins_and_enters_through_the_documented_proxy(
    booster_store, booster_files, tmp_path
):
    options = ("--store", booster_store.root, "--challenge", booster_files / "challenge.toml")
    with (
        serving(tmp_path, *options) as server,
        behind_nginx(tmp_path, server.url) as client,
        open_database(str(tmp_path / "immucast-server.sqlite")) as engine,
    ):
        change_signup(engine, mode="open", contact="help@example.org")
        url = str(client.base_url).rstrip("/")
        client.headers.update({"Origin": url, "X-Forwarded-For": "192.0.2.1"})
        fields = {"name": "Remote", "email": "a@example.org", "csrf": form_key(client)}
        welcome = client.post(f"{PAGE}/sign-up", data=fields)
        assert welcome.status_code == 201 and "Strict-Transport-Security" in welcome.headers
        name, *marks = welcome.headers["Set-Cookie"].split("; ")
        assert name.startswith("__Host-immucast=") and {"Secure", "HttpOnly", "Path=/"} < {*marks}
        with engine.connect() as connection:  # The proxy's word counts, not the client's.
            assert read_teams(connection)[0].network == "127.0.0.2"

        def upload(content):
            form = {"data": {"csrf": form_key(client)}, "files": {"file": ("a.tsv", content)}}
            return client.post(f"{PAGE}/entries", follow_redirects=True, **form)

        assert "Entry 1 is valid" in upload(filled(client)).text
        oversized = upload(bytes(6 << 20))
        assert oversized.status_code == 413 and "Filled template" in oversized.text
        assert f"--url {url} " in client.get("/downloads").text
        assert client.get("/api/subject").headers["Content-Encoding"] == "gzip"
        # Over plain HTTP, the secure session counts for nothing.
        assert "Remote" not in server.client.get(PAGE, headers={"Cookie": name}).text
