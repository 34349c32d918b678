"""Load a model, once it is known to fit and to be maskable. Code from its repository is never run."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psutil
import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoTokenizer

from cotscope.errors import UserError
from cotscope.messages import user
from cotscope.models.weights.attention import NAME, Watch, watching
from cotscope.models.weights.source import WEIGHTS, WeightsSource
from cotscope.models.weights.tokens import Tokenizer

# Beside the weights: a stretch of logits and activations, and the cache.
_WORKING_BYTES = 1_500_000_000
_MASKABLE_LAYERS = {"full_attention", "sliding_attention", "chunked_attention"}
_TRIAL_TOKENS = 8
# How the prompts of DeepSeek-R1 and of gpt-oss end.
# A <think> can be closed at once, but this opening of a reasoning channel cannot.
_OPENS_REASONING = "<|start|>assistant"


def device() -> str:
    return "cuda" if torch.cuda.is_available() else "cpu"


def default_dtype() -> str:
    """Most processors are many times slower in 16 bits."""
    return "bfloat16" if device() == "cuda" and torch.cuda.is_bf16_supported() else "float32"


def free_memory() -> int:
    return torch.cuda.mem_get_info()[0] if device() == "cuda" else psutil.virtual_memory().available


class Blueprint:
    """What can be known of a model without its tensors."""

    def __init__(self, source: WeightsSource) -> None:
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        self._source, folder = source, source.fetch(tensors=False)
        with self._reading():
            self._config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            with torch.device("meta"):
                self._shell = AutoModelForCausalLM.from_config(self._config, trust_remote_code=False)
        layers = set(getattr(self._config.get_text_config(), "layer_types", None) or ())
        if not self._shell.is_backend_compatible() or layers - _MASKABLE_LAYERS:
            raise self._unmaskable()
        self._check_memory()
        with self._reading():
            self.tokenizer = Tokenizer(AutoTokenizer.from_pretrained(folder, trust_remote_code=False))
            opening = self.tokenizer.prompt([user("Hello")])
        if opening.rstrip().endswith(_OPENS_REASONING):
            raise UserError(
                f"{source.name} begins every reply with its reasoning, so a trace would be measured as that and not as "
                "its answer. Probe it through its endpoint instead, without inside.",
                at=WEIGHTS,
            )

    def check_length(self, tokens: int, what: str) -> None:
        config = self._config.get_text_config()
        context, rope = getattr(config, "max_position_embeddings", None), getattr(config, "rope_parameters", None) or {}
        if rope.get("rope_type") == "longrope":
            # Past this length every position is encoded anew, so a trace cannot be fed in stretches.
            context = rope.get("original_max_position_embeddings") or context
        if context and tokens > context:
            raise UserError(
                f"{what} takes {tokens:,} tokens, but {self._source.name} can be measured in a context of {context:,}. "
                "Lower the lengths or the examples.",
                at=WEIGHTS,
            )

    def load(self) -> Any:
        folder, dtype = self._source.fetch(tensors=True), getattr(torch, self._source.facts.dtype)
        with self._reading():
            model, loaded = AutoModelForCausalLM.from_pretrained(
                folder, dtype=dtype, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
        missing = sorted(loaded["missing_keys"])
        if missing:
            raise UserError(f"{self._source.name} lacks weights of a causal model, such as {missing[0]}.", at=WEIGHTS)
        model = model.to(device()).eval()
        if not _takes_our_attention(model):
            raise self._unmaskable()
        return model

    def _check_memory(self) -> None:
        name, dtype = self._source.name, self._source.facts.dtype
        weights = self._shell.num_parameters() * getattr(torch, dtype).itemsize
        needed = weights + min(_WORKING_BYTES, 2 * weights)
        free = free_memory()
        if needed > free:
            halved = (
                " Set dtype: bfloat16, which takes half." if dtype == "float32" and needed - weights / 2 < free else ""
            )
            raise UserError(
                f"{name} needs about {needed / 1e9:,.1f} GB of memory in {dtype}, but the {device().upper()} device "
                f"has {free / 1e9:,.1f} GB free.{halved or ' Choose a smaller model or a larger machine.'}",
                at=WEIGHTS,
            )

    def _unmaskable(self) -> UserError:
        return UserError(
            f"{self._source.name} is a {self._config.model_type} model, whose attention cannot be masked in every "
            "layer. Probe it through its endpoint instead, without inside.",
            at=WEIGHTS,
        )

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            cause = " ".join(str(error).split())[:200]
            if "trust_remote_code" in str(error):
                cause = "it needs code from its own repository, which cotscope never runs"
            raise UserError(f"{self._source.name} cannot be loaded as a causal model: {cause}.", at=WEIGHTS) from None


@torch.inference_mode()
def _takes_our_attention(model: Any) -> bool:
    """By trial: it must give the model's own output, and a hidden token must have no bearing on later ones."""
    ids = torch.arange(2, 2 + _TRIAL_TOKENS, device=model.device)[None]
    other, hidden = ids.clone(), torch.zeros(_TRIAL_TOKENS, _TRIAL_TOKENS, dtype=torch.bool, device=model.device)
    other[0, -2], hidden[-1, -2] = 1, True

    def last(tokens: torch.Tensor, watch: Watch) -> torch.Tensor:
        with watching(watch):
            return model(tokens, use_cache=False).logits[0, -1].float().softmax(-1)

    if getattr(model.config.get_text_config(), "attn_logit_softcapping", None):
        # Some releases of transformers leave the cap out of their default attention.
        model.set_attn_implementation("eager")
    own = last(ids, Watch())
    try:
        model.set_attn_implementation(NAME)
        plain, masked, changed = last(ids, Watch()), last(ids, Watch(hidden)), last(other, Watch(hidden))
    except (RuntimeError, TypeError, ValueError, AttributeError):
        return False
    noise, effect = (0.001 if model.dtype == torch.float32 else 0.2), (plain - masked).abs().sum()
    return bool((own - plain).abs().sum() < noise and (masked - changed).abs().sum() < effect / 5)
