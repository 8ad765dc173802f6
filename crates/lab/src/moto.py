"""Serves moto on the loopback port that the argument names, and prints a line once it listens."""

import logging
import sys
import threading

from moto.server import DomainDispatcherApplication, create_backend_app
from werkzeug.serving import make_server

moto = DomainDispatcherApplication(create_backend_app)
turn = threading.Lock()


def one_at_a_time(environ, start_response):
    # S3 tests a write's condition and writes in one step. moto takes two.
    with turn:
        return list(moto(environ, start_response))


logging.getLogger("werkzeug").setLevel(logging.ERROR)
server = make_server("127.0.0.1", int(sys.argv[1]), one_at_a_time, threaded=True)
print(flush=True)
server.serve_forever()
