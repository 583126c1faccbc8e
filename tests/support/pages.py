"""A user's view of a page, in either protocol. `tests/pages/pages.mjs` runs the real libraries."""

import json
from uuid import uuid4

from tests.support.daemon import KEY, wait_until


class Page:
    def __init__(self, process, daemon, key=KEY, session="s", **options):
        self._process, self._name, self.daemon, self._session = process, uuid4().hex, daemon, session
        self.js(f"{self.maker}(page, %s)", {"url": daemon.url, "key": key, "session": session, **options})

    def js(self, code, *values):
        line = {"name": self._name, "code": code % tuple(map(json.dumps, values))}
        print(json.dumps(line), file=self._process.stdin, flush=True)
        outcome = json.loads(self._process.stdout.readline())
        assert "error" not in outcome, outcome["error"]
        return outcome.get("value")

    def begin(self, code, *values):
        self.js(f"begin({code})", *values)
        return self

    @property
    def messages(self):
        return self.js("chat.messages")

    @property
    def texts(self):
        said = (message for message in self.messages if message["role"] in ("user", "assistant"))
        return [text for message in said for text in self._texts_of(message) if text]

    def wait_for(self, text):
        wait_until(lambda: text in self.texts)

    def errors(self):
        """Once its requests are over."""
        wait_until(lambda: self.js("!page.busy && !['submitted', 'streaming'].includes(chat.status)"))
        return self.js("page.errors.splice(0)")

    def settled(self):
        assert self.errors() == []
        return self.texts

    def transcript(self):
        return self.daemon.session(self._session).get(f"/transcript?format={self.format}")["messages"]

    def assert_agrees_with_transcript(self):
        assert self._comparable(self.messages) == self._comparable(self.transcript())

    def user_message(self, text):
        return next(m["id"] for m in self.messages if m["role"] == "user" and text in self._texts_of(m))


class UseChat(Page):
    maker, format = "useChat", "ai-sdk"

    def send(self, text, files=(), tools=None):
        parts = [
            {"type": "file", "url": url, "mediaType": kind, "filename": name} for url, kind, name in files
        ]
        body = {"tools": {name: {"parameters": {"type": "object"}} for name in tools or ()}}
        return self.begin("chat.sendMessage(%s, %s)", {"text": text, "files": parts}, {"body": body})

    def edit(self, old, text):
        return self.begin("chat.sendMessage(%s)", {"text": text, "messageId": self.user_message(old)})

    def regenerate(self, question):
        ids = [message["id"] for message in self.messages]
        return self.begin(
            "chat.regenerate(%s)", {"messageId": ids[ids.index(self.user_message(question)) + 1]}
        )

    def answer_last(self):
        return self.begin("chat.regenerate()")

    def resume(self):
        return self.begin("chat.resumeStream()")

    def leave(self):
        self.js("chat.stop()")

    def use_key(self, key):
        self.js("page.key = %s", key)

    def give_output(self, call, output):
        return self.begin("chat.addToolOutput(%s)", {"toolCallId": call, "output": output})

    def give_error(self, call, error):
        failure = {"toolCallId": call, "state": "output-error", "errorText": error}
        return self.begin("chat.addToolOutput(%s)", failure)

    def decide(self, approved):
        [asked] = [part for part in self._parts() if part.get("state") == "approval-requested"]
        return self.begin("chat.addToolApprovalResponse(%s)", {**asked["approval"], "approved": approved})

    @property
    def reasoning(self):
        return [part["text"] for part in self._parts() if part["type"] == "reasoning"]

    @property
    def notices(self):
        return [part["data"] for part in self._parts() if part["type"] == "data-notice"]

    @property
    def sent_files(self):
        return [part["url"] for part in self._parts("assistant") if part["type"] == "file"]

    def _parts(self, role=None):
        return [
            part for message in self.messages if role in (None, message["role"]) for part in message["parts"]
        ]

    def _texts_of(self, message):
        parts = [inner for part in message["parts"] for inner in part.get("parts", [part])]
        return [part["text"] for part in parts if part["type"] == "text"]

    def _comparable(self, messages):
        self.js("ai.validateUIMessages(%s).then(() => true)", {"messages": messages})

        def stored(part):
            return {k: v for k, v in part.items() if k != "approval" or part["state"] != "output-available"}

        return [
            {
                **message,
                "parts": [
                    stored(p) for p in message["parts"] if p["type"] not in ("reasoning", "step-start")
                ],
            }
            for message in messages
        ]


class HttpAgent(Page):
    maker, format = "httpAgent", "ag-ui"

    def send(self, text, files=(), tools=None, **parameters):
        self.leave()
        parts = [
            {
                "type": "document",
                "source": {"type": "url", "value": url, "mimeType": kind},
                "metadata": {"filename": name},
            }
            for url, kind, name in files
        ]
        content = [*parts, {"type": "text", "text": text}] if files else text
        self.js("chat.addMessage(%s)", {"id": uuid4().hex, "role": "user", "content": content})
        return self.resume(tools=[{"name": name, "description": ""} for name in tools or ()], **parameters)

    def edit(self, old, text):
        *earlier, message = self._up_to(old)
        self.js("chat.setMessages(%s)", [*earlier, {**message, "content": text}])
        return self.resume()

    def regenerate(self, question):
        self.js("chat.setMessages(%s)", self._up_to(question))
        return self.resume()

    def answer_last(self):
        return self.resume()

    def resume(self, **parameters):
        return self.begin("chat.runAgent(%s)", parameters)

    def leave(self):
        if self.js("page.busy"):
            self.js("chat.abortRun()")
            self.errors()

    def use_key(self, key):
        self.js("chat.headers.authorization = %s", f"Bearer {key}")

    def give_output(self, call, output, **fields):
        content = output if isinstance(output, str) else json.dumps(output, separators=",:")
        result = {"id": uuid4().hex, "role": "tool", "toolCallId": call, "content": content, **fields}
        self.js("chat.addMessage(%s)", result)
        return self.resume()

    def give_error(self, call, error):
        return self.give_output(call, error, error=error)

    def decide(self, approved):
        [asked] = self.js("chat.pendingInterrupts")
        return self.resume(
            resume=[{"interruptId": asked["id"], "status": "resolved", "payload": {"approved": approved}}]
        )

    @property
    def reasoning(self):
        return [message["content"] for message in self.messages if message["role"] == "reasoning"]

    @property
    def notices(self):
        return [message["content"] for message in self.messages if message.get("activityType") == "notice"]

    @property
    def sent_files(self):
        return [
            message["content"]["url"] for message in self.messages if message.get("activityType") == "file"
        ]

    def _up_to(self, text):
        ids = [message["id"] for message in self.messages]
        return self.messages[: ids.index(self.user_message(text)) + 1]

    def _texts_of(self, message):
        content = message.get("content", "")
        return [content] if isinstance(content, str) else [part["text"] for part in content if "text" in part]

    def _comparable(self, messages):
        """A page names its own tools' results, and an event cannot say that a call has failed."""
        results = {m["toolCallId"]: m["content"] for m in messages if m["role"] == "tool"}
        return results, [message for message in messages if message["role"] not in ("reasoning", "tool")]
