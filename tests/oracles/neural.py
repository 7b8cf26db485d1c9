"""A PCFG summed over every labelled tree, and the papers' networks in plain NumPy."""

import numpy as np
from scipy.special import expit, softmax


def derivations(grammar, words, scores):
    """Yields (weight, {span: state}) for a grammar with a table of all its rules."""
    root, rules, emissions = (np.asarray(each, float) for each in grammar)
    k = len(root)

    def under(start, end):
        if end - start == 1:
            return [(k + t, p, {}) for t, p in enumerate(emissions[words[start]])]
        span = start, end - start - 1
        return [
            (a, rules[a, b, c] * p * q * np.exp(scores[span]), x | y | {span: a})
            for split in range(start + 1, end)
            for b, p, x in under(start, split)
            for c, q, y in under(split, end)
            for a in range(k)
        ]

    for state, weight, spans in under(0, len(words)):
        yield root[state] * weight, spans


def log_partition(grammar, words, scores):
    return np.log(sum(weight for weight, _ in derivations(grammar, words, scores)))


def lin(w, x, z=()):
    if "latent" in w:
        x = np.hstack([x, np.tile(z, (len(x), 1))])
        return x @ np.vstack([w["matrix"], w["latent"]]) + w["bias"]
    return x @ w["matrix"] + w["bias"]


def layer(w, x, z=()):
    return np.maximum(lin(w, x, z), 0)


def deep(w, x, z):
    x = lin(w["input"], x, z)
    for i in range(len(w["blocks"])):
        block = w["blocks"][str(i)]
        x = x + layer(block["second"], layer(block["first"], x))
    return x


def head(w, x, z):
    return softmax(lin(w["output"], deep(w["hidden"], x, z)), 1)


def grammar(w, z=()):
    """(root, rules, emissions), with low-rank and independent rules multiplied out."""
    states, tags = w["states"], w["preterminals"]
    emissions, m = head(w["emission"], tags, z), len(states) + len(tags)
    if "dense" in w:
        rules = softmax(lin(w["dense"], states, z), 1).reshape(-1, m, m)
    elif own := w.get("low-rank"):
        symbols = np.vstack([states, own["preterminals"]])
        u, left, right = (
            softmax(lin(own[name]["output"], layer(own[name]["hidden"], x, z)), axis)
            for name, x, axis in [
                ("parent", states, 1),
                ("left", symbols, 0),
                ("right", symbols, 0),
            ]
        )
        rules = np.einsum("aq,bq,cq->abc", u, left, right)
    else:
        own, symbols = w["independent"], np.vstack([states, tags])
        u = states + layer(own["parent"], states, z)
        left, right = (
            softmax((symbols + layer(own[side], symbols)) @ u.T, 0)
            for side in ("left", "right")
        )
        if "encoder" not in w:
            hidden = tags + deep(w["emission"]["hidden"], tags, z)
            emissions = softmax(lin(w["emission"]["output"], hidden), 1)
        rules = np.einsum("ba,ca->abc", left, right)
        return softmax(states @ w["start"][0]), rules, emissions.T
    return head(w["root"], w["start"], z)[0], rules, emissions.T


def lstm(w, inputs):
    output = memory = np.zeros(len(w["recurrent"]))
    for x in inputs:
        i, f, g, o = np.split(lin(w["input"], x) + output @ w["recurrent"], 4)
        memory = expit(f) * memory + expit(i) * np.tanh(g)
        output = expit(o) * np.tanh(memory)
        yield output


def log_likelihood(w, words, scores, noise=None):
    """The evidence lower bound at one draw, if the PCFG is compound."""
    if "encoder" not in w:
        return log_partition(grammar(w), words, scores)
    own = w["encoder"]
    x = own["words"][words]
    states = list(lstm(own["forward"], x)), list(lstm(own["backward"], x[::-1]))[::-1]
    mean, v = np.split(lin(own["output"], np.hstack(states).max(0)), 2)
    z, divergence = (
        mean + np.exp(v / 2) * noise,
        (mean**2 + np.exp(v) - v - 1).sum() / 2,
    )
    return log_partition(grammar(w, z), words, scores) - divergence
