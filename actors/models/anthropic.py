"""Anthropic's Messages protocol."""

import hashlib
import json
from collections.abc import Iterator
from itertools import takewhile

import msgspec

from actors.conversation import AssistantMessage, Content, Finish, Item, Json, ToolCall, Usage, UserMessage
from actors.models.corrections import SAFE_MAX_OUTPUT_TOKENS
from actors.models.dialect import Dialect
from actors.models.errors import ContextOverflow, classify
from actors.models.exchange import ModelExchange
from actors.models.output_format import anthropic_format
from actors.models.reply import PartialCall, ReplyBuilder, token_count
from actors.prompt import Prompt

DEFAULT_MAX_TOKENS = 32_000
"""It includes the thinking, and a tool call that it cuts short is lost."""
_CACHE = {"type": "ephemeral"}
_COUNTS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens", "output_tokens")
_FINISHES: dict[str, Finish] = {"max_tokens": "length", "refusal": "content_filter"}


class AnthropicMessages(ModelExchange):
    path = "/messages"
    schema_field = "output_config.format"

    def __init__(self, model: str, dialect: Dialect, prompt: Prompt, reply: ReplyBuilder) -> None:
        super().__init__(model, dialect, prompt, reply)
        # Thinking is signed together with all that came before it, and refused if any of that changed.
        prefix = msgspec.json.encode([prompt.system, prompt.tools, prompt.revision])
        self.binding += " " + hashlib.blake2b(prefix, digest_size=8).hexdigest()
        self._blocks: dict[int, Json] = {}
        self._calls: dict[int, PartialCall] = {}
        self._thinking: list[str] = []
        self._signature: list[str] = []
        self._usage: dict[str, int] = {}

    @staticmethod
    def headers(api_key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": api_key} if api_key else {})

    def request(self, options: Json) -> Json:
        prompt = self.prompt
        tools = [
            {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}
            for tool in self.tools
        ]
        # The mark on the system prompt is shared by sessions; the one at the top follows this conversation.
        system = [{"type": "text", "text": prompt.system, "cache_control": _CACHE}]
        thinks = (options.get("thinking") or {}).get("type") == "enabled"
        # Thinking does not go together with a forced call.
        if thinks and (self.tool_choice.mode == "required" or self._began_without_thinking()):
            options = options | {"thinking": None}
        output_config: Json = {"effort": self.effort} if self.effort else {}
        if self.schema is not None and (output_format := anthropic_format(self.schema)):
            chosen = options.get("output_config", output_config) or {}
            options = options | {"output_config": chosen | {"format": output_format}}
        return {
            "model": self.model,
            "system": system if prompt.system.strip() else None,
            "messages": self.history(),
            "tools": tools or None,
            "tool_choice": self._tool_choice(),
            "output_config": output_config or None,
            "max_tokens": self.dialect.max_output_tokens,
            "cache_control": _CACHE,
            "stream": True,
            **options,
        }

    def _tool_choice(self) -> Json | None:
        choice = self.tool_choice
        if choice.mode == "none":
            return {"type": "none"}
        if choice.mode == "auto" and choice.parallel:
            return None
        kind = "any" if choice.mode == "required" else "auto"
        chosen: Json = {"type": "tool", "name": choice.name} if choice.name else {"type": kind}
        return chosen if choice.parallel else chosen | {"disable_parallel_tool_use": True}

    def _began_without_thinking(self) -> bool:
        """A run of tool calls that another model began cannot go on with thinking, until the user speaks."""
        run = list(takewhile(lambda item: isinstance(item, AssistantMessage), reversed(self.prompt.items)))
        first = run[-1] if run else None
        return isinstance(first, AssistantMessage) and all(part for part, _ in first.parts(self.binding))

    def messages(self, item: Item) -> Iterator[Json]:
        if isinstance(item, UserMessage):
            yield {"role": "user", "content": list(self._user_blocks(item.content))}
            return
        blocks: list[Json] = []
        for part, extra in item.parts(self.binding):
            match part:
                case None:
                    blocks.append(extra)
                case str():
                    blocks.append({"type": "text", "text": part})
                case ToolCall():
                    use = {"type": "tool_use", "id": self.call_id(part.id), "name": part.legal_name()}
                    blocks.append(use | {"input": part.legal_arguments()})
        yield {"role": "assistant", "content": blocks}
        if item.results:
            results = [
                {
                    "type": "tool_result",
                    "tool_use_id": self.call_id(r.call),
                    "content": list(self._user_blocks((r.output, *r.images))) if r.images else r.output,
                    "is_error": r.failed,
                }
                for r in item.results
            ]
            yield {"role": "user", "content": results}

    def _user_blocks(self, content: Content) -> Iterator[Json]:
        for part in content:
            if isinstance(part, str):
                yield {"type": "text", "text": part}
            else:
                source = {"type": "base64", "media_type": part.media_type, "data": self.prompt.base64(part)}
                yield {"type": "image", "source": source}

    def read(self, frame: Json) -> None:
        match frame.get("type", "error" if frame.get("error") else None):
            case "content_block_delta":
                self._continue_block(frame.get("index", 0), frame["delta"])
            case "content_block_start":
                self._begin_block(frame.get("index", 0), frame["content_block"])
            case "content_block_stop":
                self._end_block(frame.get("index", 0))
            case "message_start":
                self._read_usage(frame["message"].get("usage"))
            case "message_delta":
                self._read_usage(frame.get("usage"))
                self._read_stop_reason(frame["delta"].get("stop_reason"))
            case "message_stop":
                self.reply.finish = self.reply.finish or "stop"
                self.reply.closed = True
            case "error":
                raise classify(frame)

    def _begin_block(self, index: int, block: Json) -> None:
        self._blocks[index] = self.reply.keep(block)
        match block.get("type"):
            case "text":
                self.reply.text(block.get("text") or "")
            case "thinking":
                self._thinking, self._signature = (
                    [block.get("thinking") or ""],
                    [block.get("signature") or ""],
                )
            case "tool_use":
                self._calls[index] = self.reply.begin_call(block.get("id") or "", block.get("name") or "")

    def _continue_block(self, index: int, delta: Json) -> None:
        match delta.get("type"):
            case "text_delta":
                self.reply.text(delta["text"])
            case "thinking_delta":
                self._thinking.append(delta["thinking"])
                self.reply.reasoning(delta["thinking"])
            case "signature_delta":
                self._signature.append(self.reply.keep(delta["signature"]))
            # Tools that the provider runs itself stream their input too.
            case "input_json_delta" if index in self._calls:
                self.reply.arguments(self._calls[index], delta["partial_json"])

    def _end_block(self, index: int) -> None:
        block = self._blocks.pop(index, {})
        match block.get("type"):
            case "thinking":
                self.reply.thought(
                    block | {"thinking": "".join(self._thinking), "signature": "".join(self._signature)}
                )
            case "redacted_thinking":
                self.reply.thought(block)
            case "tool_use":
                call = self._calls.pop(index)
                if not call.fragments and block.get("input"):
                    self.reply.arguments(call, json.dumps(block["input"]))

    def _read_stop_reason(self, reason: str | None) -> None:
        if reason == "model_context_window_exceeded":
            raise ContextOverflow("the reply ran into the end of the context window", retryable=False)
        if reason:
            self.reply.finish = _FINISHES.get(reason, "stop")

    def _read_usage(self, usage: Json | None) -> None:
        # The counts are running totals, and a later frame may leave some out.
        self._usage |= {key: count for key in _COUNTS if (count := token_count((usage or {}).get(key)))}
        if self._usage:
            cached = self._usage.get("cache_read_input_tokens", 0)
            written = self._usage.get("cache_creation_input_tokens", 0)
            whole_input = self._usage.get("input_tokens", 0) + written + cached
            self.reply.used(
                Usage(whole_input, cached, self._usage.get("output_tokens", 0)), cache_writes=written
            )


def default_max_tokens(context_tokens: int) -> int:
    """The reply shares the window with the prompt."""
    return min(DEFAULT_MAX_TOKENS, max(SAFE_MAX_OUTPUT_TOKENS, context_tokens // 4))
