"""Contextual word vectors from a pretrained BERT, RoBERTa or XLM-R, run in JAX.

The three are one architecture (Devlin et al. 2019): summed embeddings with a LayerNorm,
then blocks of self-attention and a GELU layer, each followed by a LayerNorm. The
weights are read from the model's safetensors file, and are never trained.
"""

import functools
import json
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import safetensors

from spectral_jax import batching, columns, parallel
from spectral_jax.columns import ragged
from spectral_jax.columns.ragged import Rows
from spectral_jax.corpus import tokens
from spectral_jax.disk import checksums
from spectral_jax.embeddings import hub
from spectral_jax.errors import InputError
from spectral_jax.progress import Run
from spectral_jax.sentence import Sentence

KINDS = ("bert", "roberta", "xlm-roberta", "camembert")
"""The values of `model_type` that name this architecture."""

_FILES = ("config.json", "tokenizer.json", "model.safetensors")
_BUCKETS = (16, 32, 64, 128, 256, 512)
_BATCH_PIECES = 768
_WORDS = "embeddings.word_embeddings.weight"


class Encoder(NamedTuple):
    """A pretrained encoder, up to the layer that is used.

    Attributes:
      checksum: The SHA-256 of its settings, tokenizer and weights.
      config: The contents of its `config.json`.
      tokenizer: A `tokenizers.Tokenizer`.
      pieces: The input vector of each piece, read from the file when it is indexed.
      embeddings: The other weights of the input layer, by their names in the file.
      blocks: Those of each block.
    """

    checksum: str
    config: dict[str, Any]
    tokenizer: Any
    pieces: Any
    embeddings: dict[str, jax.Array]
    blocks: list[dict[str, jax.Array]]


class Encoded(NamedTuple):
    """What an encoder makes of sentences, two thirds of the way up.

    Attributes:
      vectors: `[token, dimension]` in float16, for all the tokens, end to end.
      attention: For each sentence, at `[i, j]`, the share of token i's attention that
        goes to token j, as the mean over the heads of the last block.
    """

    vectors: np.ndarray
    attention: list[np.ndarray]


def load(name: str, checksum: str | None = None) -> Encoder:
    """The encoder with this name on the Hugging Face hub, or in this folder.

    If a `checksum` is given, an encoder with another is refused.
    """
    if name.startswith(("/", ".")) and not pathlib.Path(name).is_dir():
        raise InputError(f"{name}: no such folder, which should hold the encoder")
    try:
        paths = tuple(hub.file(name, each) for each in _FILES)
        found = _read(name, paths, tuple(each.stat().st_mtime_ns for each in paths))
    except ModuleNotFoundError as error:
        raise InputError(
            f"{name}: an encoder needs `pip install 'spectral-jax[hub]'`"
        ) from error
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError) as error:
        raise InputError(
            f"{name}: damaged encoder ({error}); fetch it again"
        ) from error
    if checksum not in (None, found.checksum):
        raise InputError(
            f"{name}: not the encoder that the model was fitted with (its checksum "
            "differs); restore that one, or fit the model again"
        )
    return found


def files(name: str) -> list[str]:
    """The files that an encoder's folder holds, for `settings.setting`."""
    return [str(pathlib.Path(name, each)) for each in _FILES]


def encode(
    encoder: Encoder, sentences: Sequence[Sentence], run: Run | None = None
) -> Encoded:
    """Each token's vector and attention, at the depth where syntax is clearest.

    Both are means over the token's pieces; a token without any, such as a soft hyphen,
    gets zeros. A sentence with more pieces than the encoder takes is read in
    overlapping windows.
    """
    given, config, run = columns.of(sentences), encoder.config, run or Run()
    windows, owners = _windows(encoder, given)
    batches = list(_batches(windows.lengths))
    used, numbers = np.unique(windows.values, return_inverse=True)
    table = np.array([encoder.pieces[i : i + 1][0] for i in used.tolist()], np.float32)
    rows = Rows(numbers, windows.offsets)
    heads, epsilon = config["num_attention_heads"], config.get("layer_norm_eps", 1e-12)

    def forward(batch: batching.Batch) -> tuple[jax.Array, jax.Array]:
        filled = np.arange(batch.n) < batch.take(rows.lengths)[:, None]
        cells = tuple(np.resize(each, _BATCH_PIECES) for each in filled.nonzero())
        inputs = table[batch.pad(rows)[cells]]
        positions = _first_position(config) + cells[1]
        states = _embed(encoder.embeddings, inputs, positions, epsilon)
        for block in encoder.blocks:
            states, attended = _block(block, states, filled, cells, heads, epsilon)
        return states, attended

    vectors = np.zeros((given.offsets[-1], config["hidden_size"]), np.float16)
    attention = [np.zeros((n, n), np.float32) for n in given.lengths]
    counts, sentence_of = np.bincount(owners.values), ragged.owners(given.offsets)
    for done, (states, attended) in enumerate(parallel.imap(forward, batches), 1):
        indices = batches[done - 1].indices
        parts = np.split(np.asarray(states), np.cumsum(rows.lengths[indices]))
        for pieces, between, window in zip(parts, np.asarray(attended), indices):
            own, inner = np.unique(owners[window]), slice(1, len(pieces) - 1)
            member = own[:, None] == owners[window]
            mean = (member / counts[own, None]).astype(np.float32)
            vectors[own] += mean @ pieces[inner]
            i = sentence_of[own[0]]
            pairs = np.ix_(own - given.offsets[i], own - given.offsets[i])
            attention[i][pairs] += mean @ between[inner, inner] @ member.T
        run.step("Encoding", done, len(batches))
    return Encoded(vectors, attention)


def _batches(lengths: np.ndarray) -> Iterator[batching.Batch]:
    """Windows of similar lengths, as many in a batch as fit in `_BATCH_PIECES`."""
    for left, n, _ in batching.batches(lengths, lambda n: len(lengths), _BUCKETS):
        size = 2 * _BATCH_PIECES // n
        while len(left):
            count = np.sum(np.cumsum(lengths[left[:size]]) <= _BATCH_PIECES)
            yield batching.Batch(left[:count], n, size)
            left = left[count:]


@jax.jit
def _embed(weights: dict, pieces: Any, positions: Any, epsilon: float) -> jax.Array:
    total = pieces + weights["position_embeddings.weight"][positions]
    total += weights["token_type_embeddings.weight"][0]
    return _layer_norm(weights, "LayerNorm", total, epsilon)


@functools.partial(jax.jit, static_argnames="heads")
def _block(
    weights: dict, states: Any, filled: Any, cells: tuple, heads: int, epsilon: float
) -> tuple[jax.Array, jax.Array]:
    """The next `[piece, dimension]` states, and `[window, piece, piece]` attention.

    The states of a batch's windows lie end to end. Only attention pads the windows, to
    the rows of `filled`; `cells` has each piece's row and column there.
    """

    def dense(name: str, x: jax.Array) -> jax.Array:
        matrix = weights[f"{name}.weight"]
        product = jnp.dot(
            x.astype(matrix.dtype), matrix, preferred_element_type=x.dtype
        )
        return product + weights[f"{name}.bias"]

    piece = jnp.cumsum(filled).reshape(filled.shape) - 1
    query, key, value = (
        dense(f"attention.self.{name}", states).reshape(len(states), heads, -1)[piece]
        for name in ("query", "key", "value")
    )
    scores = jnp.einsum("bihd,bjhd->bhij", query, key) / key.shape[-1] ** 0.5
    shares = jax.nn.softmax(scores, where=filled[:, None, None])
    mixed = jnp.einsum("bhij,bjhd->bihd", shares, value)
    states += dense("attention.output.dense", mixed[cells].reshape(states.shape))
    states = _layer_norm(weights, "attention.output.LayerNorm", states, epsilon)
    hidden = dense("intermediate.dense", states)
    states += dense("output.dense", hidden * (1 + jax.lax.erf(hidden / 2**0.5)) / 2)
    return _layer_norm(weights, "output.LayerNorm", states, epsilon), shares.mean(1)


def _layer_norm(weights: dict, name: str, x: jax.Array, epsilon: float) -> jax.Array:
    standard = jax.nn.standardize(x, epsilon=epsilon)
    return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]


@functools.cache
def _matrix_type() -> Any:
    """bfloat16 where the hardware has it: twice as fast there, half as fast if not."""
    cpu = pathlib.Path("/proc/cpuinfo")
    native = cpu.exists() and "avx512_bf16" in cpu.read_text()
    return jnp.bfloat16 if native or jax.default_backend() != "cpu" else jnp.float32


def _first_position(config: dict[str, Any]) -> int:
    """0 for BERT. RoBERTa's positions start after its padding index."""
    return 0 if config["model_type"] == "bert" else config.get("pad_token_id", 1) + 1


def _windows(encoder: Encoder, sentences: columns.Columns) -> tuple[Rows, Rows]:
    """The pieces of each input to the encoder, and the token that each belongs to.

    The special pieces at the ends of an input have no token, and are left out of those.
    """
    words = sentences.words.compact().rewrite(tokens.unescaped)
    pieces = Rows.of(hub.pieces(encoder.tokenizer, words.table)).take(words.ids)
    opening, *_, closing = encoder.tokenizer.encode("a").ids
    positions = encoder.config["max_position_embeddings"]
    room = min(positions - _first_position(encoder.config), _BUCKETS[-1]) - 2
    ids, tokens_of, bounds = pieces.values, pieces.owners, pieces.offsets
    windows, owners = [], []
    for first, last in zip(bounds[sentences.offsets], bounds[sentences.offsets[1:]]):
        for start in range(first, last, room // 2):
            end = min(start + room, last)
            windows.append([opening, *ids[start:end], closing])
            owners.append(tokens_of[start:end].tolist())
            if end == last:
                break
    return Rows.of(windows), Rows.of(owners)


@functools.lru_cache(maxsize=1)
def _read(name: str, paths: tuple[pathlib.Path, ...], times: tuple) -> Encoder:
    """The encoder in some files, which are read again only if their `times` change."""
    config = json.loads(paths[0].read_bytes())
    if (
        config.get("model_type") not in KINDS
        or config.get("hidden_act", "gelu") != "gelu"
        or config.get("position_embedding_type", "absolute") != "absolute"
    ):
        raise InputError(
            f"{name}: this {config.get('model_type')} model is not a standard BERT, "
            "RoBERTa or XLM-R; try FacebookAI/xlm-roberta-base"
        )
    stored = safetensors.safe_open(paths[2], "numpy")
    keys = stored.keys()
    prefix = next((k.removesuffix(_WORDS) for k in keys if k.endswith(_WORDS)), "")

    def part(path: str) -> dict[str, jax.Array]:
        weights = {}
        for key in keys:
            if key.startswith(prefix + path) and key != prefix + _WORDS:
                own = key.removeprefix(prefix + path)
                own = own.replace("gamma", "weight").replace("beta", "bias")
                array = stored.get_tensor(key).astype(np.float32)
                if array.ndim == 2 and path != "embeddings.":
                    array = array.T.astype(_matrix_type())
                weights[own] = jax.device_put(array)
        if not weights:
            raise KeyError(path)
        return weights

    pieces, tokenizer = stored.get_slice(prefix + _WORDS), hub.tokenizer(paths[1])
    if tokenizer.get_vocab_size() > pieces.get_shape()[0]:
        raise InputError(f"{name}: the tokenizer belongs to another model")
    depth = -(-2 * config["num_hidden_layers"] // 3)
    blocks = [part(f"encoder.layer.{i}.") for i in range(depth)]
    checksum = checksums.of(map(str, paths))
    return Encoder(checksum, config, tokenizer, pieces, part("embeddings."), blocks)
