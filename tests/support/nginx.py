"""A real nginx on loopback, with TLS, set up by the example in deploy/."""

import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import trustme

from tests.support import program, wait_for

EXAMPLE = (Path(__file__).parents[2] / "deploy" / "nginx.conf").read_text()
_TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


@contextmanager
def nginx(folder, port, dashboard_port, example=EXAMPLE):
    """Serve the dashboard at https://127.0.0.1:PORT/swallowtail."""
    issued = trustme.CA().issue_cert("127.0.0.1")
    issued.cert_chain_pems[0].write_to_path(folder / "fullchain.pem")
    issued.private_key_pem.write_to_path(folder / "key.pem")
    server = example.replace("listen 443", f"listen 127.0.0.1:{port}")
    server = server.replace("/etc/swallowtail", str(folder)).replace(":8501", f":{dashboard_port}")
    temporary = "".join(f"{name}_temp_path {folder}/nginx-{name};\n" for name in _TEMPORARY)
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}}\n"
        f"http {{ access_log {folder}/nginx.log;\n{temporary}{server}}}"
    )
    command = [program("nginx"), "-e", "stderr", "-c", folder / "nginx.conf"]
    with subprocess.Popen(command) as process:
        try:
            wait_for(lambda: process.poll() is not None or _is_listening(port), "nginx")
            assert process.poll() is None
            yield
        finally:
            process.terminate()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
