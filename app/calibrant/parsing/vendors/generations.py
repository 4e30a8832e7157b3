"""Decoding of each vendor's response into a `Generation`. Undeclared fields are skipped."""

from collections.abc import Sequence
from typing import Any

from msgspec import Raw, Struct

from calibrant.errors import build_input_error
from calibrant.parsing.json_decoding import decode_json_fragment
from calibrant.parsing.vendors.alignment import Generation
from calibrant.parsing.vendors.errors import FAILED_REQUEST_CAUSE, NoAnswerError
from calibrant.parsing.vendors.questions import DecisionQuestion
from calibrant.parsing.vendors.tokens import Alternative, Token

_REFUSAL_CAUSE = "The model refused to answer."
_BLOCKED_CAUSE = "The vendor's content filter blocked the prompt or the reply."
_TOOL_CALL_CAUSE = "The model made a tool call, which has no log-probabilities, and no answer."
_NO_CONTENT_CAUSE = (
    "The reply has no content, or only reasoning. If the model reached its token limit, raise it."
)

# OpenAI's finish reasons are in lower case, and Gemini's in upper case.
_CAUSE_BY_FINISH_REASON = {
    "error": FAILED_REQUEST_CAUSE,
    **dict.fromkeys(("content_filter", "SAFETY", "RECITATION", "BLOCKLIST"), _BLOCKED_CAUSE),
    **dict.fromkeys(("PROHIBITED_CONTENT", "SPII", "LANGUAGE"), _BLOCKED_CAUSE),
    **dict.fromkeys(("tool_calls", "function_call"), _TOOL_CALL_CAUSE),
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), _TOOL_CALL_CAUSE),
}

type _TopLogprobs = list[dict[str, float | None] | None] | dict[str, float | None] | None


def _build_generation(
    tokens: list[Token] | None, content: str | None, reasoning: str | None, request_options: str
) -> Generation:
    """A reply without content has no answer. Content without tokens is a wrong request setting."""
    if content is not None and not content.strip():
        raise NoAnswerError(_NO_CONTENT_CAUSE)
    if not tokens:
        raise build_input_error(
            f"The response has no log-probabilities. Set {request_options} in the vendor request."
        )
    return Generation(tokens, content, reasoning)


def _check_finish_reason(finish_reason: str | None) -> None:
    if finish_reason in _CAUSE_BY_FINISH_REASON:
        raise NoAnswerError(_CAUSE_BY_FINISH_REASON[finish_reason])


class _ContentPart(Struct, gc=False):
    type: str = ""
    text: str | None = None
    logprobs: list[Token] | None = None


class _Message(Struct, gc=False):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[Raw] | None = None
    reasoning: str | None = None  # vLLM and Together
    reasoning_content: str | None = None  # llama.cpp and DeepSeek
    thinking: str | None = None  # Ollama

    def build_generation(self, tokens: list[Token] | None, request_options: str) -> Generation:
        if self.refusal or self.tool_calls:
            raise NoAnswerError(_REFUSAL_CAUSE if self.refusal else _TOOL_CALL_CAUSE)
        reasoning = self.reasoning or self.reasoning_content or self.thinking
        return _build_generation(tokens, self.content or "", reasoning, request_options)


class _ChoiceLogprobs(Struct, gc=False):
    content: list[Token] | None = None
    # Legacy Completions and Together return parallel lists. An echoed prompt starts with a null.
    tokens: list[str] | None = None
    token_logprobs: list[float | None] | None = None
    top_logprobs: _TopLogprobs = None


class _Choice(Struct, gc=False):
    message: _Message | None = None
    text: str | None = None  # legacy Completions
    finish_reason: str | None = None
    logprobs: _ChoiceLogprobs | None = None
    top_logprobs: _TopLogprobs = None  # Together


class _OutputItem(Struct, gc=False):
    type: str = ""
    phase: str | None = None
    content: list[_ContentPart] | None = None


class _IncompleteDetails(Struct, gc=False):
    reason: str | None = None


class _Response(Struct, gc=False):
    """The fields that every OpenAI-compatible server shares."""

    choices: list[_Choice] | None = None
    error: Any = None
    object: Any = None  # Some servers mark an error with the value "error", and no `error`.


class _OpenAIResponse(_Response):
    output: list[_OutputItem] | None = None  # Responses API
    incomplete_details: _IncompleteDetails | None = None
    answers: list[DecisionQuestion] | None = None  # Decisions API
    status_code: int | None = None  # The Batch API wraps a response in `status_code` and `body`.
    body: _OpenAIResponse | None = None


def decode_openai_response(response: Raw) -> Generation | list[DecisionQuestion]:
    body = decode_json_fragment(response, _OpenAIResponse)
    if body.status_code not in (None, 200):
        raise NoAnswerError(f"The vendor returned HTTP status {body.status_code}, and no reply.")
    body = body.body or body
    if body.answers is not None:
        return body.answers
    if body.output is None or body.error:
        return _read_first_choice(body)
    _check_finish_reason(body.incomplete_details.reason if body.incomplete_details else None)
    return _read_output_items(body.output)


def _read_output_items(items: Sequence[_OutputItem]) -> Generation:
    messages = [item for item in items if item.type == "message" and item.phase != "commentary"]
    parts = (messages[-1].content or []) if messages else []
    if any(part.type == "refusal" for part in parts):
        raise NoAnswerError(_REFUSAL_CAUSE)
    if items and items[-1].type.endswith("_call"):
        raise NoAnswerError(_TOOL_CALL_CAUSE)
    parts = [part for part in parts if part.type == "output_text"]
    texts = [part.text for part in parts if part.text is not None]
    thoughts = [part for item in items if item.type == "reasoning" for part in item.content or ()]
    return _build_generation(
        [token for part in parts for token in part.logprobs or ()],
        None if parts and not texts else "".join(texts),
        "".join(part.text or "" for part in thoughts),
        '`include: ["message.output_text.logprobs"]` and `top_logprobs: 20`',
    )


def _read_first_choice(body: _Response) -> Generation:
    if not body.choices:
        if body.error or body.object == "error":
            raise NoAnswerError(FAILED_REQUEST_CAUSE)
        if body.choices is not None:
            raise NoAnswerError(_NO_CONTENT_CAUSE)
        raise build_input_error(
            "The response has no `choices`, `output` or `answers`. Send the complete response body."
        )
    choice = body.choices[0]
    _check_finish_reason(choice.finish_reason)
    logprobs = choice.logprobs or _ChoiceLogprobs()
    tokens = logprobs.content or _read_parallel_lists(logprobs, choice.top_logprobs)
    request_options = "`logprobs: true` and `top_logprobs: 20` (Together: `logprobs: 20`)"
    if choice.message:
        return choice.message.build_generation(tokens, request_options)
    if choice.text is not None:
        request_options = "`logprobs` to the number of alternatives, such as 5,"
    return _build_generation(tokens, choice.text, None, request_options)


def _read_parallel_lists(logprobs: _ChoiceLogprobs, choice_top: _TopLogprobs) -> list[Token]:
    tokens = list(map(Token, logprobs.tokens or (), logprobs.token_logprobs or (), strict=False))
    top_logprobs = logprobs.top_logprobs or choice_top or []
    if isinstance(top_logprobs, dict):
        # Together returns one mapping. It belongs to the position whose token and logprob it has.
        mapping = top_logprobs
        top_logprobs = [
            mapping if len(tokens) == 1 or mapping.get(token.token) == token.logprob else None
            for token in tokens
        ]
    for token, top in zip(tokens, top_logprobs, strict=False):
        token.top_logprobs = [Alternative(text, value) for text, value in (top or {}).items()]
    return tokens


class _OllamaResponse(_Response):
    logprobs: list[Token] | None = None
    message: _Message | None = None  # /api/chat
    response: str | None = None  # /api/generate
    thinking: str | None = None


def decode_ollama_response(response: Raw) -> Generation:
    body = decode_json_fragment(response, _OllamaResponse)
    if body.choices is not None or body.error:
        return _read_first_choice(body)
    request_options = "`logprobs: true`, `top_logprobs: 20` and `stream: false`"
    if body.message:
        return body.message.build_generation(body.logprobs, request_options)
    return _build_generation(body.logprobs, body.response, body.thinking, request_options)


class _LegacyLlamaCppAlternative(Struct, gc=False):
    tok_str: str
    prob: float


class _LlamaCppToken(Token):
    """Builds before December 2024 return `content` and `probs` instead of the `Token` fields."""

    token: str = ""
    content: str = ""
    probs: list[_LegacyLlamaCppAlternative] | None = None

    def convert_to_token(self) -> Token:
        if self.probs is None:
            return self
        top_tokens = [Alternative(entry.tok_str, prob=entry.prob) for entry in self.probs]
        probability = next((token.prob for token in top_tokens if token.token == self.content), 0.0)
        return Token(self.content, prob=probability, top_probs=top_tokens)


class _LlamaCppResponse(_Response):
    content: str | None = None
    completion_probabilities: list[_LlamaCppToken] | None = None


def decode_llama_cpp_response(response: Raw) -> Generation:
    body = decode_json_fragment(response, _LlamaCppResponse)
    if body.choices is not None or body.error:
        return _read_first_choice(body)
    tokens = [entry.convert_to_token() for entry in body.completion_probabilities or ()]
    return _build_generation(tokens, body.content, None, "`n_probs: 20`")


# Gemini's REST API uses camelCase, and its Python SDK uses snake_case.


class _GeminiToken(Struct, gc=False):
    token: str | None = None
    tokenId: int | None = None
    token_id: int | None = None
    logProbability: float | None = None
    log_probability: float | None = None

    def convert_to_token(self) -> Token:
        # Every field is optional, and Protocol Buffers omit a value of zero.
        logprob = self.logProbability or self.log_probability or 0.0
        return Token(self.token or "", logprob, self.tokenId or self.token_id)


class _GeminiTopCandidates(Struct):
    candidates: list[_GeminiToken] | None = None


class _GeminiLogprobs(Struct):
    chosenCandidates: list[_GeminiToken] | None = None
    chosen_candidates: list[_GeminiToken] | None = None
    topCandidates: list[_GeminiTopCandidates] | None = None
    top_candidates: list[_GeminiTopCandidates] | None = None


class _GeminiPart(Struct):
    text: str | None = None
    thought: bool | None = None
    functionCall: Any = None
    function_call: Any = None


class _GeminiContent(Struct):
    parts: list[_GeminiPart] | None = None


class _GeminiCandidate(Struct):
    content: _GeminiContent | None = None
    finishReason: str | None = None
    finish_reason: str | None = None
    logprobsResult: _GeminiLogprobs | None = None
    logprobs_result: _GeminiLogprobs | None = None


class _GeminiResponse(Struct):
    candidates: list[_GeminiCandidate] | None = None
    promptFeedback: Any = None
    prompt_feedback: Any = None
    error: Any = None


def decode_gemini_response(response: Raw) -> Generation:
    body = decode_json_fragment(response, _GeminiResponse)
    if not body.candidates and (body.error or body.promptFeedback or body.prompt_feedback):
        raise NoAnswerError(FAILED_REQUEST_CAUSE if body.error else _BLOCKED_CAUSE)
    if not body.candidates:
        raise build_input_error(
            "The response has no `candidates`. Send the complete response body."
        )
    candidate = body.candidates[0]
    finish_reason = candidate.finishReason or candidate.finish_reason
    _check_finish_reason(finish_reason)
    parts = (candidate.content and candidate.content.parts) or []
    if any(part.functionCall or part.function_call for part in parts):
        raise NoAnswerError(_TOOL_CALL_CAUSE)

    logprobs = candidate.logprobsResult or candidate.logprobs_result or _GeminiLogprobs()
    chosen_candidates = logprobs.chosenCandidates or logprobs.chosen_candidates or ()
    tokens = [entry.convert_to_token() for entry in chosen_candidates]
    top_candidates = logprobs.topCandidates or logprobs.top_candidates or ()
    for token, top_tokens in zip(tokens, top_candidates, strict=False):
        token.top_logprobs = [entry.convert_to_token() for entry in top_tokens.candidates or ()]
    has_content = candidate.content or (finish_reason and (finish_reason != "STOP" or not tokens))
    return _build_generation(
        tokens,
        "".join(part.text or "" for part in parts if not part.thought) if has_content else None,
        "".join(part.text or "" for part in parts if part.thought),
        "`responseLogprobs: true` and `logprobs: 20` in `generationConfig`",
    )
