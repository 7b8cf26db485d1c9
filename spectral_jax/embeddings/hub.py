"""The input vectors of a Hugging Face model, without running it or importing torch."""

import json
import pathlib
import re
from collections.abc import Iterable, Sequence
from typing import Any

import ml_dtypes  # noqa: F401, for it teaches NumPy to read bfloat16
import numpy as np
import safetensors

from spectral_jax.errors import InputError

_WEIGHTS = "model.safetensors"
_TABLE = re.compile(
    r"(^|\.)(word_embeddings?|wte|embed_tokens|embed_in|tok_embeddings|shared)\.weight$"
    r"|^embeddings?(\.weight)?$"
)


def read(model: str, words: Iterable[str]) -> dict[str, np.ndarray]:
    """Each word's mean over its pieces, but for words with a piece the model lacks.

    Args:
      model: A name on the hub, or a folder with `tokenizer.json` and safetensors.
      words: The words to look up.
    """
    try:
        known = _known_pieces(tokenizer(file(model, "tokenizer.json")), list(words))
        needed = sorted(set().union(*known.values()))
        rows = dict(zip(needed, _rows(model, needed)))
    except ModuleNotFoundError as error:
        raise InputError(
            f"{model}: Hugging Face models need `pip install huggingface-hub "
            "'tokenizers<0.23'`"
        ) from error
    return {word: np.mean([rows[i] for i in own], 0) for word, own in known.items()}


def tokenizer(path: pathlib.Path) -> Any:
    """The `tokenizers.Tokenizer` in a file, set neither to pad nor to truncate."""
    import tokenizers

    try:
        found = tokenizers.Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing more specific
        raise InputError(f"{path}: not a tokenizer ({error})") from error
    found.no_padding()
    found.no_truncation()
    found.encode_special_tokens = True  # `<mask>` in a corpus is only a word
    return found


def pieces(tokenizer: Any, words: Iterable[str]) -> list[list[int]]:
    """Each word's pieces, as it is spelled after a space, its usual position."""
    texts = ["a", *(f"a {word}" for word in words)]
    lead, *encoded = tokenizer.encode_batch(texts, add_special_tokens=False)
    return [each.ids[len(lead.ids) :] for each in encoded]


def _known_pieces(tokenizer: Any, words: Sequence[str]) -> dict[str, list[int]]:
    settings = json.loads(tokenizer.to_str())["model"]
    unknown = settings.get(
        "unk_id", tokenizer.token_to_id(settings.get("unk_token") or "")
    )
    found = zip(words, pieces(tokenizer, words))
    return {word: own for word, own in found if own and unknown not in own}


def _rows(model: str, indices: Sequence[int]) -> list[np.ndarray]:
    """Rows of the input table. Of weights in several files, only one is fetched."""
    try:
        index = _optional_file(model, f"{_WEIGHTS}.index.json")
        shards = json.loads(index.read_bytes())["weight_map"] if index else None
        path = file(model, shards[_table_name(model, shards)] if shards else _WEIGHTS)
        with safetensors.safe_open(path, "numpy") as weights:
            table = weights.get_slice(_table_name(model, weights.keys()))
            if indices and indices[-1] >= table.get_shape()[0]:
                raise InputError(f"{model}: the tokenizer belongs to another model")
            return [table[i : i + 1][0].astype(np.float32) for i in indices]
    except (safetensors.SafetensorError, json.JSONDecodeError, KeyError) as error:
        raise InputError(
            f"{model}: damaged weights ({error}); fetch them again"
        ) from error


def _table_name(model: str, names: Any) -> str:
    if found := sorted(filter(_TABLE.search, names), key=len):
        return found[0]
    raise InputError(f"{model}: no input vectors among its weights; name a text model")


def file(model: str, name: str) -> pathlib.Path:
    """The path of one of a model's files, fetched if the model is on the hub."""
    if path := _optional_file(model, name):
        return path
    raise InputError(
        f"{model}: found no {name}; for a model on the hub, check the network or give "
        "a folder that holds a copy"
    )


def _optional_file(model: str, name: str) -> pathlib.Path | None:
    if pathlib.Path(model).is_dir():
        path = pathlib.Path(model, name)
        return path if path.is_file() else None
    import huggingface_hub

    try:
        return pathlib.Path(huggingface_hub.hf_hub_download(model, name))
    except huggingface_hub.errors.EntryNotFoundError:
        return None
    except (huggingface_hub.errors.HfHubHTTPError, ValueError) as error:
        raise InputError(
            f"{model}: not a file, a folder or a model that the hub lets you read"
        ) from error
