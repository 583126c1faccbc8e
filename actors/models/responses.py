"""OpenAI's Responses protocol, used without state on the provider's side."""

from collections.abc import Iterator

from actors.conversation import Content, Item, Json, ToolCall, Usage, UserMessage
from actors.models.dialect import Dialect
from actors.models.errors import classify
from actors.models.exchange import ModelExchange
from actors.models.output_format import openai_format
from actors.models.reply import PartialCall, ReplyBuilder, listed, token_count
from actors.prompt import Prompt


class Responses(ModelExchange):
    path = "/responses"
    schema_field = "text.format"

    def __init__(self, model: str, dialect: Dialect, prompt: Prompt, reply: ReplyBuilder) -> None:
        super().__init__(model, dialect, prompt, reply)
        self._open_calls: dict[object, PartialCall] = {}
        self._message_streamed = False
        self._message_extra: Json | None = None
        self._any_text = False
        self._any_item = False

    def request(self, options: Json) -> Json:
        prompt = self.prompt
        tools = [
            {
                "type": "function",
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters,
                "strict": False,
            }
            for tool in self.tools
        ]
        choice = self.tool_choice
        named = {"type": "function", "name": choice.name} if choice.name else None
        if self.schema is not None:
            options = options | {"text": (options.get("text") or {}) | {"format": openai_format(self.schema)}}
        return {
            "model": self.model,
            "instructions": prompt.system or None,
            "input": self.history(),
            "tools": tools or None,
            "tool_choice": named or (None if choice.mode == "auto" else choice.mode),
            "parallel_tool_calls": None if choice.parallel else False,
            "reasoning": {"effort": self.effort} if self.effort else None,
            "max_output_tokens": self.dialect.max_output_tokens,
            "prompt_cache_key": prompt.cache_key,
            "include": ["reasoning.encrypted_content"],
            "store": False,
            "stream": True,
            **options,
        }

    def messages(self, item: Item) -> Iterator[Json]:
        if isinstance(item, UserMessage):
            yield {"type": "message", "role": "user", "content": self._parts(item.content)}
            return
        for part, extra in item.parts(self.binding):
            match part:
                case None:
                    yield extra
                case str():
                    yield {"type": "message", "role": "assistant", "content": part} | extra
                case ToolCall():
                    yield {
                        "type": "function_call",
                        "call_id": self.call_id(part.id),
                        "name": part.legal_name(),
                        "arguments": part.legal_arguments_text(),
                    }
        for result in item.results:
            yield {
                "type": "function_call_output",
                "call_id": self.call_id(result.call),
                "output": self._parts((result.output, *result.images)) if result.images else result.output,
            }

    def _parts(self, content: Content) -> list[Json]:
        return [
            {"type": "input_text", "text": part}
            if isinstance(part, str)
            else {"type": "input_image", "image_url": self.prompt.data_url(part), "detail": "auto"}
            for part in content
        ]

    def read(self, frame: Json) -> None:
        index = frame.get("output_index")
        match frame.get("type", "error" if frame.get("error") else None):
            case "response.output_text.delta" | "response.refusal.delta":
                self._message_streamed = True
                self._text(frame["delta"])
            case "response.reasoning_summary_text.delta" | "response.reasoning_text.delta":
                self.reply.reasoning(frame["delta"])
            case "response.output_item.added" if frame["item"].get("type") == "function_call":
                self._open_calls[index] = self._begin_call(frame["item"])
            case "response.function_call_arguments.delta" if index in self._open_calls:
                self.reply.arguments(self._open_calls[index], frame["delta"])
            case "response.output_item.done":
                self._finish_item(index, frame["item"])
            case "response.completed" | "response.incomplete":
                self._finish(frame.get("response") or {})
            case "response.failed":
                self._read_usage(frame.get("response") or {})
                raise classify((frame.get("response") or {}).get("error") or "the response failed")
            case "error":
                raise classify(frame)

    def _text(self, text: str) -> None:
        if self._message_extra is None:
            self._message_extra = {}
            self.reply.begin_text(self._message_extra)
            if self._any_text:
                self.reply.text("\n\n")
        self._any_text = True
        self.reply.text(text)

    def _begin_call(self, item: Json) -> PartialCall:
        return self.reply.begin_call(item.get("call_id") or "", item.get("name") or "")

    def _finish_item(self, index: object, item: Json) -> None:
        self._any_item = True
        self.reply.keep(item)
        match item.get("type"):
            case "message":
                if not self._message_streamed:
                    parts = item.get("content") or ()
                    self._text("".join(part.get("text") or part.get("refusal") or "" for part in parts))
                if self._message_extra is not None and item.get("phase"):
                    self._message_extra["phase"] = item["phase"]
                self._message_streamed, self._message_extra = False, None
            case "function_call":
                call = self._open_calls.pop(index, None) or self._begin_call(item)
                call.id, call.name = item.get("call_id") or call.id, item.get("name") or call.name
                if item.get("arguments"):
                    call.fragments = [item["arguments"]]
            # With nothing stored at the provider, an item that has only an id cannot be sent back.
            case "reasoning" if item.get("encrypted_content") or item.get("content"):
                self.reply.thought({key: value for key, value in item.items() if key != "status"})

    def _read_usage(self, response: Json) -> None:
        if usage := response.get("usage"):
            details = usage.get("input_tokens_details") or {}
            counts = Usage(
                token_count(usage.get("input_tokens")),
                token_count(details.get("cached_tokens")),
                token_count(usage.get("output_tokens")),
            )
            self.reply.used(counts, cache_writes=token_count(details.get("cache_write_tokens")))

    def _finish(self, response: Json) -> None:
        if not (self._any_item or self._any_text or self._open_calls):
            for index, item in enumerate(listed(response.get("output"))):
                self._finish_item(index, item)
        self._read_usage(response)
        reason = (response.get("incomplete_details") or {}).get("reason")
        self.reply.finish = (
            "stop" if not reason else "content_filter" if reason == "content_filter" else "length"
        )
        self.reply.closed = True
