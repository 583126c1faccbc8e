"""A tenant that keeps its own definitions."""

KINDS = ["agents", "models", "mcp", "channels"]
SECRET = "sk-very-private"


class Tenant:
    def __init__(self, daemon, key="acme-key"):
        self.daemon, self.key, self.http = daemon, key, daemon.client(key)

    def put(self, path, **body):
        return self.http.put(f"/v1/config/{path}", json=body)

    def define(self, path, **body):
        response = self.put(path, **body)
        assert response.status_code == 200, response.text
        return response.json()

    def get(self, path):
        return self.http.get(f"/v1/config/{path}").raise_for_status().json()

    def ask(self, session, agent):
        return self.daemon.session(session, self.key).ask("Hello.", agent=agent)

    def post(self, agent):
        return self.http.post("/v1/sessions/new/messages", json={"text": "Hello.", "agent": agent})


def refusal(response):
    return response.status_code, response.json()["error"]["message"]


def poet(tenant, own):
    tenant.define("models/own", base_url=own.url, model="small", api_key=SECRET, headers={"x-org": SECRET})
    return tenant.define("agents/poet", model="own", system="Rhyme.")
