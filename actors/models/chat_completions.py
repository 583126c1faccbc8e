"""OpenAI's chat completions, and the dialects of the servers that imitate it."""

import json
import re
from collections.abc import Iterator
from typing import Any, Literal, cast

import msgspec
from msgspec import Struct

from actors.conversation import (
    AssistantMessage,
    Finish,
    Image,
    Item,
    Json,
    ToolCall,
    Usage,
    UserMessage,
)
from actors.json_values import json_or_text
from actors.models.dialect import Dialect
from actors.models.errors import classify
from actors.models.exchange import AFTER_RESULTS, ModelExchange
from actors.models.output_format import openai_format
from actors.models.reply import PartialCall, ReplyBuilder, listed, token_count
from actors.models.think_tags import ThinkTags
from actors.prompt import Prompt

_FINISHES: dict[str, Finish] = {"length": "length", "content_filter": "content_filter"}
_BREAKDOWNS = ("error", "network_error", "insufficient_system_resource", "abort")
_SIGNED_BY_ANOTHER_MODEL = {"google": {"thought_signature": "skip_thought_signature_validator"}}


class _TextDelta(Struct, forbid_unknown_fields=True):
    content: str
    role: str | None = None
    reasoning: None = None
    reasoning_content: None = None
    refusal: None = None
    tool_calls: None = None


class _TextChoice(Struct):
    delta: _TextDelta
    finish_reason: None = None
    error: None = None


class _TextFrame(Struct):
    """Decoding it fails if the frame has anything else that `read` would look at."""

    choices: tuple[_TextChoice]
    object: Literal["chat.completion.chunk"] | None = None
    usage: None = None
    x_groq: None = None
    error: None = None


_decode_text_frame = msgspec.json.Decoder(_TextFrame).decode


class ChatCompletions(ModelExchange):
    path = "/chat/completions"
    schema_field = "response_format"
    joins_user_messages = True

    def __init__(self, model: str, dialect: Dialect, prompt: Prompt, reply: ReplyBuilder) -> None:
        super().__init__(model, dialect, prompt, reply)
        self._content = ThinkTags(reply, starts_thinking=dialect.starts_thinking)
        self._calls_by_index: dict[object, PartialCall] = {}
        self._calls_by_id: dict[str, PartialCall] = {}
        self._latest_call: PartialCall | None = None
        self._reasoning_fields: dict[str, list[str]] = {}
        self._reasoning_details: list[Json] = []
        self._detail_pieces: dict[tuple[int, str], list[str]] = {}

    def request(self, options: Json) -> Json:
        prompt = self.prompt
        system = [{"role": "system", "content": prompt.system}] if prompt.system else []
        choice = self.tool_choice
        named = {"type": "function", "function": {"name": choice.name}} if choice.name else None
        return {
            "model": self.model,
            "messages": [*system, *self.history()],
            "tools": [{"type": "function", "function": tool} for tool in self.tools] or None,
            "tool_choice": named or (None if choice.mode == "auto" else choice.mode),
            "parallel_tool_calls": None if choice.parallel else False,
            "response_format": self._response_format(),
            "reasoning_effort": self.effort,
            self.dialect.max_tokens_field: self.dialect.max_output_tokens,
            "stream": True,
            "stream_options": {"include_usage": True},
            **options,
        }

    def _response_format(self) -> Json | None:
        """Many servers hold the whole reply to it, so that the model could call no tool."""
        may_call = self.tools and self.tool_choice.mode != "none" and not self.prompt.answer_is_due
        if self.schema is None or may_call:
            return None
        details = openai_format(self.schema)
        kind = details.pop("type")
        return {"type": kind, kind: details} if details else {"type": kind}

    def messages(self, item: Item) -> Iterator[Json]:
        if isinstance(item, UserMessage):
            yield {"role": "user", "content": self._user_content(item)}
            return
        yield self._assistant_message(item)
        for result in item.results:
            yield {"role": "tool", "tool_call_id": self.call_id(result.call), "content": result.output}
        if item.images:
            yield from self._images_of_results(item)

    def _images_of_results(self, item: AssistantMessage) -> Iterator[Json]:
        """A tool message holds only text."""
        if self.dialect.alternate_roles:
            yield self._assistant_message(AFTER_RESULTS)
        content: list[str | Image] = []
        for result in item.results:
            if result.images:
                heading = (
                    f"[Images from the tool call {self.call_id(result.call)}. They are not from the user.]"
                )
                content += (heading, *result.images)
        yield {"role": "user", "content": self._user_content(UserMessage(tuple(content)))}

    def _assistant_message(self, item: AssistantMessage) -> Json:
        message: Json = {"role": "assistant", "content": item.text or None}
        calls = []
        for part, extra in item.parts(self.binding):
            if isinstance(part, ToolCall):
                function = {"name": part.legal_name(), "arguments": part.legal_arguments_text()}
                calls.append({"id": self.call_id(part.id), "type": "function", "function": function} | extra)
            elif self.dialect.return_reasoning != "never":
                message |= extra
        if self.dialect.return_reasoning == "always":
            message.setdefault("reasoning_content", message.get("reasoning", ""))
        if self.dialect.thought_signatures and not any("extra_content" in call for call in calls):
            calls = [call | {"extra_content": _SIGNED_BY_ANOTHER_MODEL} for call in calls]
        return message | {"tool_calls": calls} if calls else message

    def _user_content(self, message: UserMessage) -> str | list[Json]:
        if Image not in map(type, message.content):
            return "\n".join(cast("tuple[str, ...]", message.content))
        return [
            {"type": "text", "text": part}
            if isinstance(part, str)
            else {"type": "image_url", "image_url": {"url": self.prompt.data_url(part)}}
            for part in message.content
        ]

    def text_alone(self, data: str) -> str | None:
        try:
            return _decode_text_frame(data).choices[0].delta.content
        except (msgspec.DecodeError, RecursionError):
            return None

    def read_text(self, text: str) -> None:
        self._content.feed(text)

    def read(self, frame: Json) -> None:
        try:
            self._read_choice(frame)
        finally:  # It covers this frame's text too, and an error can come with it.
            if usage := frame.get("usage") or (frame.get("x_groq") or {}).get("usage"):
                self._read_usage(usage)

    def _read_choice(self, frame: Json) -> None:
        if frame.get("error") or frame.get("object") == "error":
            raise classify(frame)
        for choice in (frame.get("choices") or ())[:1]:
            finish = choice.get("finish_reason")
            if choice.get("error") or finish in _BREAKDOWNS:
                raise classify(choice)
            # A server that ignores `stream` sends one whole `message`.
            self._read_delta(choice.get("delta") or choice.get("message") or {})
            if finish:
                self.reply.finish = _FINISHES.get(finish, "stop")

    def end(self) -> None:
        self._content.flush()
        # Some servers send no finish_reason at all. Their reply counts if it looks whole.
        if self.reply.closed and not self.reply.finish:
            whole = (
                _is_json("".join(self._latest_call.fragments)) if self._latest_call else self.reply.has_text
            )
            self.reply.finish = "stop" if whole else None
        self._keep_reasoning()
        if self.reply.finish == "stop" and self._content.lacked_opening_tag != self.dialect.starts_thinking:
            self.observed["starts_thinking"] = self._content.lacked_opening_tag
        if self._latest_call and re.fullmatch(r"functions\.[\w-]+:\d+", self._latest_call.id):
            self.observed["call_ids"] = "numbered"

    def _keep_reasoning(self) -> None:
        """It goes back with the calls that it led to, in the field in which it came, even if empty."""
        fields: Json = {name: "".join(pieces) for name, pieces in self._reasoning_fields.items()}
        for (index, key), pieces in self._detail_pieces.items():
            self._reasoning_details[index][key] = "".join(pieces)
        if self._reasoning_details or "reasoning_content" in fields:
            fields.pop("reasoning", None)
        if self._reasoning_details:
            fields["reasoning_details"] = self._reasoning_details
        if self._latest_call and fields:
            self.reply.thought(fields)

    def _read_usage(self, usage: Json) -> None:
        details = usage.get("prompt_tokens_details") or {}
        cached = (
            details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens") or usage.get("cached_tokens")
        )
        counts = [
            token_count(n) for n in (usage.get("prompt_tokens"), cached, usage.get("completion_tokens"))
        ]
        if any(counts):
            written = token_count(details.get("cache_write_tokens"))
            self.reply.used(Usage(counts[0], counts[1], counts[2]), cache_writes=written)

    def _read_delta(self, delta: Json) -> None:
        self._read_reasoning(delta)
        if isinstance(content := delta.get("content"), list):
            self._read_parts(listed(content))
        elif content:
            self._content.feed(content)
        if refusal := delta.get("refusal"):
            self.reply.text(refusal)
        if fragments := delta.get("tool_calls"):
            for place, fragment in enumerate(listed(fragments)):
                self._read_call(fragment, first_in_frame=place == 0)

    def _read_reasoning(self, delta: Json) -> None:
        details = listed(delta.get("reasoning_details"))
        for detail in details:
            self._merge_detail(detail)
        for name in ("reasoning_content", "reasoning"):
            if isinstance(piece := delta.get(name), str):
                self._reasoning_fields.setdefault(name, []).append(piece)
        # Some servers send the same words in several of these fields.
        if text := (
            delta.get("reasoning_content")
            or delta.get("reasoning")
            or delta.get("reasoning_text")
            or "".join(detail.get("text") or detail.get("summary") or "" for detail in details)
        ):
            self.reply.reasoning(text)

    def _merge_detail(self, detail: Json) -> None:
        last = self._reasoning_details[-1] if self._reasoning_details else {}
        if "data" in detail or any(last.get(key) != detail.get(key) for key in ("type", "index")) or not last:
            self._reasoning_details.append(self.reply.keep(dict(detail)))
            return
        for key, value in detail.items():
            if value and key in ("text", "summary"):
                place = len(self._reasoning_details) - 1, key
                self._detail_pieces.setdefault(place, [str(last.get(key) or "")]).append(str(value))
            elif value and value != last.get(key):
                last[key] = self.reply.keep(value)

    def _read_parts(self, parts: list[Json]) -> None:
        for part in parts:
            if part.get("type") == "text":
                self._content.feed(part.get("text") or "")
            elif part.get("type") in ("thinking", "reasoning"):
                self.reply.reasoning(
                    _words(part.get("thinking") or part.get("reasoning") or part.get("text"))
                )

    def _read_call(self, fragment: Json, *, first_in_frame: bool) -> None:
        function = fragment.get("function") or {}
        index, call_id = fragment.get("index"), str(fragment.get("id") or "")
        name = function.get("name") or ""
        arguments = function.get("arguments")
        if not isinstance(arguments, str):
            arguments = "" if arguments is None else json.dumps(arguments)
        call = self._calls_by_index.get(index)
        if index is None:
            call = self._calls_by_id.get(call_id, self._latest_call) if first_in_frame or not name else None
        elif call and not call.fragments and name != call.name and call_id in ("", call.id):
            call.name, name = self.reply.keep(call.name + name), ""
        if call is None and not name:
            call = None if call_id else self._latest_call
        if call is None or self._begins_another(call, call_id, name, arguments):
            call = self.reply.begin_call()
        self._latest_call = self._calls_by_index[index] = call
        call.id = call.id or call_id
        call.name = call.name or name
        if call_id:
            self._calls_by_id[call_id] = call
        if extra := fragment.get("extra_content"):
            call.extra["extra_content"] = self.reply.keep(extra)
        self.reply.arguments(call, arguments)

    def _begins_another(self, call: PartialCall, call_id: str, name: str, arguments: str) -> bool:
        """Whether a fragment starts a new call, although its index, or its lack of one, points at `call`.

        Some servers number every call 0, some repeat the name in each fragment, and some repeat or
        leave out ids, so no single field can tell.
        """
        if not name or not call.name:
            return False
        if name != call.name or (call_id and call.id and call_id != call.id):
            return True
        may_be_whole = bool(call.fragments) and call.fragments[-1].rstrip()[-1:] in ("}", "")
        if not (may_be_whole and arguments.lstrip().startswith("{")):
            return False
        return _is_json(self.reply.keep("".join(call.fragments)))  # Counted, since it may be read many times.


def _is_json(text: str) -> bool:
    return json_or_text(text) is not text


def _words(thinking: Any) -> str:
    if isinstance(thinking, list):
        return "".join(part.get("text") or "" for part in thinking)
    return thinking or ""
