"""Feed a whole trace through a model, and read off every step."""

from collections.abc import Iterator
from inspect import signature
from typing import Any, NamedTuple

import torch
from rapidfuzz.distance import Prefix
from transformers import DynamicCache

from cotscope.measurements import PARTS, Chances, MeasuredStep, Measurement
from cotscope.models.weights.attention import INPUT, LATEST, OTHER, STALE, Watch, watching
from cotscope.models.weights.tokens import Tokenizer, TokenLine, Tokens
from cotscope.probes.passes import Pass

# Tokens go through in stretches, so that logits and activations take the same memory at any length.
_STRETCH = {"cpu": 384, "cuda": 2048}
_DIGITS = 6


class NextToken(NamedTuple):
    """A token's probability, that of those that would be wrong, and the kind of the likeliest if it is another."""

    right: float
    wrong: float
    greedy: str | None


class Measurer:
    """Keeps the cache of the last prompt, which serves its other views, and the worked examples of the next."""

    def __init__(self, model: Any, tokenizer: Tokenizer) -> None:
        self._model, self._tokenizer = model, tokenizer
        # transformers is renaming this argument.
        self._cache_name = "cache" if "cache" in signature(model.forward).parameters else "past_key_values"
        self._digits = tokenizer.digits()
        self._digit_set = set(self._digits)
        self.forget()

    def forget(self) -> None:
        self._cache, self._cached = DynamicCache(), list[int]()

    @torch.inference_mode()
    def measure(self, one: Pass) -> Measurement:
        tokens = self._tokenizer.tokens(one)
        scored, hidden = tokens.lines[-len(one.steps) :], tokens.hidden(one.view)
        watched = {min(line.states) - 1: line for line in scored if line.states and one.with_attention}
        predicted, attention = dict[int, NextToken](), dict[int, Any]()
        first_scored = scored[0].tokens.start
        for start, stop, watch in self._stretches(tokens, hidden, sorted(watched)):
            rows = list(range(max(start, first_scored - 1), stop))
            keep = torch.tensor([row - start for row in rows], dtype=torch.long, device=self._model.device)
            ids = torch.tensor([tokens.ids[start:stop]], device=self._model.device)
            with watching(watch):
                logits = self._model(
                    ids, use_cache=True, logits_to_keep=keep, **{self._cache_name: self._cache}
                ).logits[0]
            logits = logits if len(logits) == len(rows) else logits[keep]
            predicted |= self._predictions(logits, [row + 1 for row in rows], tokens)
            if watch.layers:
                figures = (torch.stack(watch.layers, 1) * PARTS).round().long().tolist()
                attention |= zip((row for row in sorted(watched) if start <= row < stop), figures, strict=True)
        self._cached = tokens.ids[: tokens.prompt]
        by_line = {watched[row].tokens.start: figures for row, figures in attention.items()}
        steps = [
            _step(step.number, line, predicted, by_line.get(line.tokens.start), tokens)
            for step, line in zip(one.steps, scored, strict=True)
        ]
        left = next((index - tokens.prompt for index in sorted(predicted) if predicted[index].greedy), None)
        hidden_at_the_end = sum(seen_until < len(tokens.lines) - 1 for seen_until in hidden.values())
        return Measurement(steps=steps, leaves_at=left, hidden_tokens=hidden_at_the_end)

    def _stretches(
        self, tokens: Tokens, hidden: dict[int, int], watched: list[int]
    ) -> Iterator[tuple[int, int, Watch]]:
        """Each line is masked relative to its own step, so that old states cannot leak through the latest line."""
        # The prompt's last token is fed again, since it predicts the trace's first.
        kept, self._cached = min(Prefix.similarity(self._cached, tokens.ids), tokens.prompt - 1), []
        surplus = self._cache.get_seq_length() - kept
        if surplus:
            self._cache.crop(-surplus)
        device, size = self._model.device, len(tokens.ids)
        line_of = torch.full((size,), -1, device=device)
        # For each token, the last line that sees it under the mask, and the last for which its line is not stale.
        seen_until, fresh_until = (torch.full((size,), len(tokens.lines), device=device) for _ in range(2))
        for number, line in enumerate(tokens.lines):
            line_of[line.tokens.start : line.tokens.stop] = number
            fresh_until[line.tokens.start : line.tokens.stop] = line.replaced_at
        seen_until[list(hidden)] = torch.tensor(list(hidden.values()), dtype=torch.long, device=device)
        in_input = torch.zeros(size, dtype=torch.bool, device=device)
        in_input[tokens.input] = True
        # The last token predicts nothing that is scored.
        stretch = _STRETCH.get(device.type, _STRETCH["cpu"])
        for start in range(kept, size - 1, stretch):
            stop = min(start + stretch, size - 1)
            asking = line_of[start:stop, None]
            watch = Watch(asking > seen_until[:stop] if hidden else None)
            rows = [row - start for row in watched if start <= row < stop]
            if rows:
                watch.rows = torch.tensor(rows, device=device)
                is_earlier = (asking[watch.rows] > line_of[:stop]) & (line_of[:stop] >= 0)
                groups = torch.where(is_earlier, LATEST, torch.where(in_input[:stop], INPUT, OTHER))
                watch.groups = torch.where(asking[watch.rows] > fresh_until[:stop], STALE, groups)
            yield start, stop, watch

    def _predictions(self, logits: torch.Tensor, places: list[int], tokens: Tokens) -> dict[int, NextToken]:
        if not places:
            return {}
        chances, true = logits.float().softmax(-1), [tokens.ids[place] for place in places]
        rights = chances[range(len(places)), true].tolist()
        of_digits, likeliest = chances[:, self._digits].sum(-1).tolist(), chances.argmax(-1).tolist()
        pairs = [
            (row, rival)
            for row, place in enumerate(places)
            for rival in tokens.rivals.get(place, ())
            if not (place in tokens.numbers and rival in self._digit_set)
        ]
        of_rivals = [0.0] * len(places)
        for (row, _), chance in zip(
            pairs, chances[tuple(zip(*pairs, strict=True))].tolist() if pairs else [], strict=True
        ):
            of_rivals[row] += chance
        found = {}
        for row, place in enumerate(places):
            right, best, wrong = rights[row], likeliest[row], of_rivals[row]
            if place in tokens.numbers:
                wrong += max(0.0, of_digits[row] - right * (true[row] in self._digit_set))
            is_wrong = best in tokens.rivals.get(place, ()) or (place in tokens.numbers and best in self._digit_set)
            if place in tokens.strict:
                wrong, is_wrong = 1 - right, True
            found[place] = NextToken(right, wrong, None if best == true[row] else "wrong" if is_wrong else "wording")
        return found


def _step(
    position: int, line: TokenLine, predicted: dict[int, NextToken], attention: Any, tokens: Tokens
) -> MeasuredStep:
    def chances(part: str) -> Chances:
        right, wrong = 1.0, 0.0
        for place in getattr(line, part):
            right, wrong = right * predicted[place].right, wrong + right * predicted[place].wrong
        if part in line.ends:
            goes_on = right * predicted[line.ends[part]].wrong
            right, wrong = right - goes_on, wrong + goes_on
        return Chances(right=float(f"{right:.{_DIGITS}g}"), wrong=float(f"{wrong:.{_DIGITS}g}"))

    earlier = tokens.lines[: tokens.lines.index(line)] if attention else []
    stale = sum(len(other.tokens) for other in earlier if other.replaced_at < len(earlier))
    latest = sum(len(other.tokens) for other in earlier) - stale
    return MeasuredStep(
        position=position,
        read=chances("read") if line.read else None,
        update=chances("update"),
        recall=chances("recall") if line.recall else None,
        greedy=next((kind for place in line.tokens if (kind := predicted[place].greedy)), None),
        attention=attention,
        tokens=[latest, stale, len(tokens.input)] if attention else None,
    )
