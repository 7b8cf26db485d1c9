"""The tables that `inspect` shows of CCM's and DMV's parameters."""

from collections.abc import Callable, Sequence

import numpy as np

from spectral_jax.em import ccm, dmv, yields
from spectral_jax.tables import Table

OTHER_TAG = "(other)"
_SHOWN = 15


def of_ccm(params: ccm.Params, trie: yields.Trie, tags: Sequence[str]) -> list[Table]:
    """The likeliest yields of two or more tags, and contexts, of constituents."""
    names = [*tags, OTHER_TAG, "◇"]
    of_yields, of_contexts = map(np.asarray, params)
    phrases = np.flatnonzero(np.asarray(trie.prefix) > yields.EMPTY)

    def name_yield(i: int) -> str:
        return " ".join(names[tag] for tag in yields.spell(trie, int(phrases[i])))

    def name_context(i: int) -> str:
        return " _ ".join(names[tag] for tag in divmod(i, len(names)))

    return [
        _likeliest("Yield", of_yields[phrases], name_yield),
        _likeliest("Context", of_contexts.reshape(-1, 2), name_context)._replace(
            caption="◇ is the sentence's edge."
        ),
    ]


def of_dmv(params: dmv.Params, tags: Sequence[str]) -> list[Table]:
    """The likeliest roots, and what the commonest tags take on each side."""
    root, attach, valence = map(np.asarray, params)
    names = [*tags, OTHER_TAG]

    def likeliest(distribution: np.ndarray, count: int) -> list[list[str]]:
        order = np.argsort(-distribution, kind="stable")[:count]
        return [[names[tag], f"{distribution[tag]:.2f}"] for tag in order]

    attachments = [
        [
            name,
            side_name,
            *(f"{p:.2f}" for p in valence[head, side, :, dmv.GO]),
            ", ".join(map(" ".join, likeliest(attach[head, side], 3))),
        ]
        for head, name in enumerate(tags[:_SHOWN])
        for side, side_name in enumerate(("left", "right"))
    ]
    return [
        Table("Likeliest roots", ["Tag", "Probability"], likeliest(root, 5)),
        Table(
            "Likeliest attachments of the commonest tags",
            ["Head", "Side", "P(takes one)", "P(takes more)", "Dependents"],
            attachments,
        ),
    ]


def _likeliest(kind: str, table: np.ndarray, name: Callable[[int], str]) -> Table:
    order = np.argsort(-table[:, ccm.CONSTITUENT], kind="stable")[:_SHOWN].tolist()
    return Table(
        f"Likeliest {kind.lower()}s of a constituent",
        [kind, "P(· | constituent)", "P(· | distituent)"],
        [[name(i), *(f"{p:.2g}" for p in np.exp(table[i]))] for i in order],
    )
