"""Redis servers that accept only TLS, and the expected outcome of each URL for them."""

import os
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import batched
from typing import NamedTuple
from urllib.parse import quote

from tests.support.processes import RedisProcess, run_process

PASSWORD = "hunter2"
NON_TLS_OPTIONS = (
    "db=0&client_name=shop&socket_timeout=5&socket_connect_timeout=5&socket_keepalive=yes"
    "&socket_read_size=4096&retry_on_timeout=True&retry_on_error=ConnectionError,TimeoutError"
    "&max_connections=5&timeout=5&health_check_interval=1&protocol=3&legacy_responses=no"
    "&decode_responses=False&encoding=latin-1&encoding_errors=strict&lib_name=a&lib_version=1"
)
"""Every option that redis-py reads from a URL and that does not concern TLS."""
_CONNECT_SCRIPT = """
import asyncio, sys
from redraft import Client, RedraftError, SyncClient

async def connect_async(url):
    async with Client(url) as client:
        await client.status()

def connect_sync(url):
    with SyncClient(url) as client:
        client.status()

for url in sys.argv[1:]:
    for connect in (lambda url: asyncio.run(connect_async(url)), connect_sync):
        try:
            connect(url)
            print("ok")
        except RedraftError as error:
            print(f"{type(error).__name__}: {error}")
"""


class TlsServers(NamedTuple):
    self_signed_url: str
    expected_outputs_by_url: dict[str, str]
    """A pattern for the output of connecting to each URL: "ok", or an error's class and message."""


async def assert_client_outputs(expected_outputs_by_url, python_path, **process_options):
    """Connect to each URL with `Client` and with `SyncClient`, run by `python_path`."""
    # Loading the system's certificate authorities for each connection would take most of the time.
    result = await run_process(
        python_path,
        "-c",
        _CONNECT_SCRIPT,
        *expected_outputs_by_url,
        SSL_CERT_FILE=os.devnull,
        **process_options,
    )

    assert (result.exit_code, result.stderr) == (0, "")
    assert PASSWORD not in result.stdout
    line_pairs = batched(result.stdout.splitlines(), 2, strict=True)
    for (url, pattern), lines in zip(expected_outputs_by_url.items(), line_pairs, strict=True):
        assert all(re.match(pattern, line) for line in lines), (url, lines)


def _create_certificates(directory):
    def run_openssl(arguments):
        subprocess.run(
            ["openssl", *arguments.split()], cwd=directory, check=True, capture_output=True
        )

    request_command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    host_name_option = "-addext subjectAltName=DNS:localhost"
    run_openssl(
        f"{request_command} -subj /CN=self {host_name_option} -keyout self.key -out self.pem"
    )
    # This authority has no key usage extension, so Python's strict checks reject it.
    run_openssl(f"{request_command} -subj /CN=ca -keyout ca.key -out ca.pem")
    issuer_options = "-CA ca.pem -CAkey ca.key"
    run_openssl(
        f"{request_command} -subj /CN=leaf {host_name_option} {issuer_options} "
        "-keyout leaf.key -out leaf.pem"
    )
    run_openssl(f"pkey -in leaf.key -aes256 -passout pass:{PASSWORD} -out encrypted.key")
    (directory / "trusted").mkdir()
    shutil.copy(directory / "self.pem", directory / "trusted")
    run_openssl("rehash trusted")


@contextmanager
def run_tls_servers(directory):
    """Run a self-signed server, its sentinel, and a server that requires a client certificate."""
    _create_certificates(directory)
    with ExitStack() as stack:

        def start_server(name, certificate_name, tls_options, **keyword_options):
            """Start a TLS server, and return its port."""
            options = [
                *("--tls-cert-file", directory / f"{certificate_name}.pem"),
                *("--tls-key-file", directory / f"{certificate_name}.key"),
                *("--tls-ca-cert-file", directory / "ca.pem"),
                *f"--port 0 --tls-port {{port}} {tls_options}".split(),
            ]
            server = RedisProcess(directory / name, *options, **keyword_options)
            return stack.enter_context(server).port

        port = start_server("self", "self", "--tls-auth-clients no --tls-protocols TLSv1.2")
        mutual_tls_port = start_server("mutual", "leaf", "--tls-auth-clients yes")
        config_path = directory / "sentinel.conf"
        # Without TLS replication the sentinel never reaches the primary, and must not mark it down.
        config_path.write_text(
            f"sentinel monitor main 127.0.0.1 {port} 1\nrequirepass {PASSWORD}\n"
            "sentinel down-after-milliseconds main 3600000\n"
        )
        sentinel_port = start_server(
            "sentinel",
            "self",
            "--tls-auth-clients no",
            leading_arguments=(config_path, "--sentinel"),
            ready_message="+monitor",
        )
        expected_outputs = _build_expected_outputs(directory, port, mutual_tls_port, sentinel_port)
        yield TlsServers(f"rediss://localhost:{port}", expected_outputs)


def _build_expected_outputs(directory, port, mutual_tls_port, sentinel_port):
    quoted_directory = quote(str(directory))
    host_url, ip_url = f"rediss://localhost:{port}?", f"rediss://127.0.0.1:{port}?"
    trust_option = f"ssl_ca_certs={quoted_directory}/self.pem"
    no_verify_option = "ssl_cert_reqs=none"
    strict_url = f"rediss://localhost:{mutual_tls_port}?ssl_ca_certs={quoted_directory}/ca.pem"
    lenient_url = f"{strict_url}&ssl_exclude_verify_flags=VERIFY_X509_STRICT"
    client_certificate_url = (  # The key's file name follows.
        f"{lenient_url}&ssl_certfile={quoted_directory}/leaf.pem&ssl_keyfile={quoted_directory}"
    )
    sentinel_url = (
        f"rediss+sentinel://localhost:{sentinel_port}/main/0?sentinel_password={PASSWORD}&"
    )
    wrong_password_url = sentinel_url.replace(PASSWORD, f"not-{PASSWORD}")
    missing_ca_url = f"{host_url}ssl_ca_certs={quoted_directory}/absent"
    untrusted_error = (
        r"RedisUnavailable: .*\(self.signed certificate\).*ssl_ca_certs.*ssl_cert_reqs=none"
    )
    mismatch_error = "RedisUnavailable: .*mismatch.*ssl_check_hostname=false"
    login_error = "RedisUnavailable.*invalid username-password"
    return {
        host_url + no_verify_option: "ok",
        host_url + "ssl_cert_reqs=CERT_NONE&ssl_check_hostname=true": "ok",
        host_url + f"{no_verify_option}&{NON_TLS_OPTIONS}": "ok",
        host_url + f"{trust_option}&ssl_cert_reqs=required&ssl_min_version=771": "ok",
        host_url + f"ssl_ca_path={quoted_directory}/trusted&ssl_ciphers=ECDHE%2BAESGCM": "ok",
        host_url + f"ssl_ca_data={quote((directory / 'self.pem').read_text())}": "ok",
        ip_url + f"{trust_option}&ssl_check_hostname=false": "ok",
        f"{client_certificate_url}/leaf.key": "ok",
        f"{client_certificate_url}/encrypted.key&ssl_password={PASSWORD}": "ok",
        sentinel_url + f"{no_verify_option}&{NON_TLS_OPTIONS}": "ok",
        sentinel_url + f"{trust_option}&ssl_check_hostname=no": "ok",
        host_url: untrusted_error,
        host_url + "ssl_cert_reqs=optional": untrusted_error,
        sentinel_url: untrusted_error,
        ip_url + trust_option: mismatch_error,
        # The sentinel reports the primary's IP address.
        sentinel_url + trust_option: mismatch_error,
        strict_url: "RedisUnavailable: .*key usage.*ssl_exclude_verify_flags",
        lenient_url: "RedisUnavailable: .*ssl_certfile",
        lenient_url + "&ssl_include_verify_flags=[VERIFY_CRL_CHECK_LEAF]": "RedisUnavailable.*CRL",
        host_url + f"{no_verify_option}&ssl_min_version=TLSv1_3": "RedisUnavailable",
        host_url + f"{no_verify_option}&ssl_ciphers=aRSA": "RedisUnavailable",
        f"{wrong_password_url}{no_verify_option}&ssl_password={PASSWORD}": login_error,
        client_certificate_url + "/encrypted.key": "SetupError: .*ssl_keyfile cannot be used",
        missing_ca_url: "SetupError: .*ssl_ca_certs .*No such file",
        host_url + "ssl_cert_reqs=never": "SetupError: .*must be one of none, optional, required",
        host_url + "ssl_validate_ocsp=true": "SetupError: .*cannot check OCSP",
        host_url + f"pasword={PASSWORD}": "SetupError: .*unknown option 'pasword'",
        f"redis://localhost:{port}?{no_verify_option}": "SetupError: .*must begin with rediss",
    }
