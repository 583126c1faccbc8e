import subprocess

from tests.support.programs import require_program


def self_signed(folder, name="IP:127.0.0.1"):
    """A certificate for that name, and its key."""
    require_program("openssl", "openssl")
    certificate, key = folder / "cert.pem", folder / "key.pem"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test -days 2"
    names = ["-addext", f"subjectAltName={name}", "-keyout", key, "-out", certificate]
    subprocess.run(["openssl", *request.split(), *names], check=True, capture_output=True)
    return certificate, key
