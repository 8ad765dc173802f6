"""Has many workers ask a join server at the same moment. Reads their settings from stdin, and prints the time."""

import base64
import hashlib
import json
import secrets
import socket
import ssl
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from http.client import HTTPConnection, HTTPException
from ipaddress import IPv4Network
from typing import Any

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from aws_lab.runner.network import CROWD
from aws_lab.runner.programs import run

Json = dict[str, Any]
_PORT = 3988
# In seconds. The first two are the agent's.
_TIMEOUT, _PAUSE, _PATIENCE = 10, 0.1, 120


def _signing_request(name: str) -> str:
    draft = x509.CertificateSigningRequestBuilder(x509.Name.from_rfc4514_string(f"CN={name}"))
    request = draft.sign(ec.generate_private_key(ec.SECP256R1()), hashes.SHA256())
    return request.public_bytes(serialization.Encoding.PEM).decode()


def _proof(cluster: Json, session: Json, body: bytes) -> str:
    nonce = secrets.token_hex(16)
    headers = {
        "content-type": "application/x-www-form-urlencoded",
        "x-kedger-cluster": cluster["id"],
        "x-kedger-nonce": nonce,
        "x-kedger-request": hashlib.sha256(body).hexdigest(),
    }
    call = AWSRequest("POST", cluster["sts"] + "/", headers, "Action=GetCallerIdentity&Version=2011-06-15")
    SigV4Auth(Credentials(session["key"], session["secret"], session["token"]), "sts", cluster["region"]).add_auth(call)
    proof = {
        "key": session["key"],
        "token": session["token"],
        "signed_at": datetime.fromisoformat(call.headers["X-Amz-Date"]).isoformat(),
        "nonce": nonce,
        "signature": call.headers["Authorization"].rpartition("=")[2],
    }
    return base64.urlsafe_b64encode(json.dumps(proof).encode()).decode().rstrip("=")


def _post(cluster: Json, tls: ssl.SSLContext, source: str, proof: str, body: bytes) -> tuple[int, bytes]:
    connection = HTTPConnection(cluster["host"], _PORT)
    try:
        plain = socket.create_connection((cluster["server"], _PORT), _TIMEOUT, (source, 0))
        connection.sock = tls.wrap_socket(plain, server_hostname=cluster["host"])
        connection.request("POST", "/v1/join", body, {"x-kedger-proof": proof})
        reply = connection.getresponse()
        return reply.status, reply.read()
    except (OSError, HTTPException) as error:
        return 503, str(error).encode()
    finally:
        connection.close()


def main() -> None:
    cluster = json.load(sys.stdin)
    tls = ssl.create_default_context(cadata=cluster["authority"])
    authority = x509.load_pem_x509_certificate(cluster["authority"].encode())
    start = threading.Barrier(len(cluster["workers"]) + 1)

    # A join server takes only so many connections from one address.
    run("ip", "route", "replace", "local", CROWD, "dev", "lo")
    sources = dict(zip(cluster["workers"], map(str, IPv4Network(CROWD).hosts()), strict=False))

    def join(worker: str) -> tuple[float, int]:
        node = f"system:node:{worker}"
        names = {"kubelet": node, "kubelet-serving": node, "kube-proxy": "system:kube-proxy"}
        requests = {leaf: _signing_request(name) for leaf, name in names.items()}
        body = json.dumps({"signingRequests": requests, "server": cluster["server"]}).encode()
        proof, repeats = _proof(cluster, cluster["workers"][worker], body), 0
        start.wait()
        deadline = time.monotonic() + _PATIENCE
        while (reply := _post(cluster, tls, sources[worker], proof, body))[0] != 200:
            if reply[0] != 503 or time.monotonic() > deadline:
                raise RuntimeError(f"{worker} has not joined: {reply}")
            time.sleep(_PAUSE * (repeats + 1))
            proof, repeats = _proof(cluster, cluster["workers"][worker], body), repeats + 1
        joined = time.monotonic()
        for leaf, name in names.items():
            certificate = x509.load_pem_x509_certificate(json.loads(reply[1])["certificates"][leaf].encode())
            certificate.verify_directly_issued_by(authority)
            assert f"CN={name}" in certificate.subject.rfc4514_string().split(",")
        return joined, repeats

    with ThreadPoolExecutor(len(cluster["workers"])) as pool:
        joins = pool.map(join, cluster["workers"])
        start.wait(_PATIENCE)
        began = time.monotonic()
        times, repeats = zip(*joins, strict=True)
    json.dump({"seconds": max(times) - began, "repeats": sum(repeats)}, sys.stdout)


if __name__ == "__main__":
    main()
