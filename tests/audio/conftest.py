"""Loopback servers with TLS, and short timeouts."""

from contextlib import ExitStack

import pytest
import trustme

from ilstream.audio.transport import stream_audio
from ilstream.audio.transport.link import TransportParameters
from tests.support.servers import run_server


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """A certificate authority, its certificate's path, and a certificate for loopback."""
    ca, path = trustme.CA(), tmp_path_factory.mktemp("tls") / "ca.pem"
    ca.cert_pem.write_to_path(path)
    return ca, path, ca.issue_cert("127.0.0.1")


@pytest.fixture
def serve(authority, monkeypatch):
    """A function that starts an HTTPS server for `respond(handler)` and returns its URL."""
    _, ca_path, loopback_certificate = authority
    params = TransportParameters(retry_delay_s=0.01, reconnect_timeout_s=0.2, burst_window_s=0.5)
    monkeypatch.setattr(stream_audio, "DEFAULT_PARAMS", params)
    monkeypatch.setenv("SSL_CERT_FILE", str(ca_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def start_server(respond, certificate=loopback_certificate):
        return cleanup.enter_context(run_server(respond, certificate)) + "/talk"

    with ExitStack() as cleanup:
        yield start_server
