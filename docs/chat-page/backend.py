"""Serves the page, and gives it a token. All else is between the page and Turnkeeper."""

import json
import os
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx2

URL = os.environ["TURNKEEPER_URL"]


def token_for(user):
    key = {"Authorization": f"Bearer {os.environ['APP_KEY']}"}
    made = httpx2.post(f"{URL}/v1/tokens", headers=key, json={"sender": user, "approve": True})
    return made.raise_for_status().json()


class Handler(SimpleHTTPRequestHandler):
    def __init__(self, *request):
        super().__init__(*request, directory=Path(__file__).with_name("public"))

    def do_POST(self):
        user = "ada"  # In your product, whoever is signed in.
        body = json.dumps({"url": URL, **token_for(user)})
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())


ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", 8000))), Handler).serve_forever()
