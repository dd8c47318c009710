"""A certificate for the programs that tests start on 127.0.0.1."""

import subprocess


def self_signed(folder):
    """Returns the paths of the certificate and of its key."""
    certificate, key = folder / "server.crt", folder / "server.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=127.0.0.1"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run(
        ["openssl", *request.split(), *names, "-keyout", key, "-out", certificate],
        check=True,
        capture_output=True,
    )
    return certificate, key
