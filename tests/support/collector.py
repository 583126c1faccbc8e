"""A stand-in for an OTLP collector, which reads what it gets with OpenTelemetry's own protobuf classes."""

import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.daemon import wait_until


def _value(any_value):
    value = getattr(any_value, any_value.WhichOneof("value"))
    return list(map(_value, value.values)) if any_value.HasField("array_value") else value


def attributes_of(holder):
    return {pair.key: _value(pair.value) for pair in holder.attributes}


class Span(dict):
    """Its attributes."""

    def __init__(self, sent, resource):
        super().__init__(attributes_of(sent))
        self.sent, self.name, self.resource = sent, sent.name, attributes_of(resource)
        self.trace, self.id, self.parent = sent.trace_id.hex(), sent.span_id.hex(), sent.parent_span_id.hex()
        self.start, self.end = sent.start_time_unix_nano, sent.end_time_unix_nano
        self.events = [event.name for event in sent.events]
        self.has_failed = sent.status.code == sent.status.STATUS_CODE_ERROR


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.spans, self.bodies, self.headers = [], [], []
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def turn(self, session="s"):
        """The root of the session's first turn, and its children in the order of their ends."""
        root = wait_until(lambda: [s for s in self.roots if s["gen_ai.conversation.id"] == session])[0]
        return root, *(span for span in self.spans if span.parent == root.id)

    @property
    def roots(self):
        return [span for span in self.spans if span["gen_ai.operation.name"] == "invoke_agent"]

    def __exit__(self, *_):
        self.answering.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        collector, body = self.server, self.rfile.read(int(self.headers["content-length"]))
        collector.bodies.append(body)
        collector.headers.append(self.headers)
        collector.answering.wait()
        status = collector.status if self.path == "/v1/traces" else 404
        for node in ExportTraceServiceRequest.FromString(body).resource_spans if status == 200 else ():
            collector.spans += [
                Span(span, node.resource) for scope in node.scope_spans for span in scope.spans
            ]
        with suppress(ConnectionError):
            self.send_response(status)
            self.end_headers()

    def log_message(self, *_):
        pass
