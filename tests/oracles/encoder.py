"""A tiny random encoder on disk, and its forward pass one piece at a time."""

import json
import math

import numpy as np
import safetensors.numpy
import tokenizers

LETTERS = "abcdefghijklmnopqrstuvwxyz"
PIECES = ["[UNK]", "[PAD]", "[CLS]", "[SEP]", "the", "owl", "(", *LETTERS]
PIECES += [f"##{letter}" for letter in LETTERS]
SIZE, HEADS, LAYERS, POSITIONS = 8, 2, 3, 18


def save(folder, kind="bert", seed=0):
    """Writes an encoder's three files, and returns its weights."""
    folder.mkdir(exist_ok=True)
    vocabulary = {piece: i for i, piece in enumerate(PIECES)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocabulary))
    tokenizer.normalizer = tokenizers.normalizers.BertNormalizer()
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.BertPreTokenizer()
    tokenizer.post_processor = tokenizers.processors.BertProcessing(
        ("[SEP]", 3), ("[CLS]", 2)
    )
    tokenizer.save(str(folder / "tokenizer.json"))
    config = {"model_type": kind, "hidden_size": SIZE, "num_attention_heads": HEADS}
    config |= {"num_hidden_layers": LAYERS, "max_position_embeddings": POSITIONS}
    (folder / "config.json").write_text(json.dumps(config | {"pad_token_id": 1}))

    tables = {"word": len(PIECES), "position": POSITIONS, "token_type": 2}
    shapes = {f"embeddings.{k}_embeddings.weight": (n, SIZE) for k, n in tables.items()}
    layers = {"embeddings.LayerNorm": (SIZE,)}
    for i in range(LAYERS):
        block = {f"attention.self.{k}": (SIZE, SIZE) for k in ("query", "key", "value")}
        block |= {"attention.output.dense": (SIZE, SIZE)}
        block |= {"intermediate.dense": (12, SIZE), "output.dense": (SIZE, 12)}
        block |= {"attention.output.LayerNorm": (SIZE,), "output.LayerNorm": (SIZE,)}
        layers |= {f"encoder.layer.{i}.{k}": shape for k, shape in block.items()}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(seed)
    weights = {
        name: random.normal("Norm.weight" in name, 0.4, shape).astype(np.float32)
        for name, shape in shapes.items()
    }
    stored = {f"{kind}.{name}": each for name, each in weights.items()}
    safetensors.numpy.save_file(stored, folder / "model.safetensors")
    return weights


def forward(weights, pieces, first_position, layers):
    """The last layer's states and mean attention, without [CLS] and [SEP]."""
    attention = []

    def dense(name, x):
        return weights[f"{name}.weight"] @ x + weights[f"{name}.bias"]

    def norm(name, x):
        standard = (x - x.mean()) / x.std()
        return standard * weights[f"{name}.weight"] + weights[f"{name}.bias"]

    def attend(block, x, every):
        mixed = []
        for head in np.split(np.arange(SIZE), HEADS):
            query = dense(f"{block}.attention.self.query", x)[head]
            keys = [dense(f"{block}.attention.self.key", y)[head] for y in every]
            values = [dense(f"{block}.attention.self.value", y)[head] for y in every]
            shares = np.exp([query @ key / math.sqrt(len(head)) for key in keys])
            mixed.extend(np.average(values, axis=0, weights=shares))
            attention.append(shares / shares.sum())
        x = x + dense(f"{block}.attention.output.dense", np.array(mixed))
        return norm(f"{block}.attention.output.LayerNorm", x)

    def feed(block, x):
        hidden = dense(f"{block}.intermediate.dense", x)
        gelu = [h * (1 + math.erf(h / math.sqrt(2))) / 2 for h in hidden]
        x = x + dense(f"{block}.output.dense", np.array(gelu))
        return norm(f"{block}.output.LayerNorm", x)

    every = [
        norm(
            "embeddings.LayerNorm",
            weights["embeddings.word_embeddings.weight"][PIECES.index(piece)]
            + weights["embeddings.position_embeddings.weight"][position]
            + weights["embeddings.token_type_embeddings.weight"][0],
        )
        for position, piece in enumerate(["[CLS]", *pieces, "[SEP]"], first_position)
    ]
    for block in (f"encoder.layer.{i}" for i in range(layers)):
        every = [feed(block, attend(block, x, every)) for x in every]
    last = np.reshape(attention, (layers, len(every), HEADS, len(every)))[-1]
    return np.array(every[1:-1]), last.mean(axis=1)[1:-1, 1:-1]
