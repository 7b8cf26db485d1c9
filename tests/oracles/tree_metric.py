"""Parikh et al. (2014) as printed: loops over words, pairs and trees."""

import itertools

import numpy as np

from tests.oracles import topologies


def with_top(n, top):
    return list(
        itertools.product(
            topologies.binary_trees(0, top), topologies.binary_trees(top, n)
        )
    )


def random_tree(random, start, end):
    if end - start == 1:
        return start
    split = int(random.integers(start + 1, end))
    return random_tree(random, start, split), random_tree(random, split, end)


def leaves(tree):
    return [tree] if isinstance(tree, int) else leaves(tree[0]) + leaves(tree[1])


def spans(tree):
    if isinstance(tree, int):
        return {(tree, tree + 1)}
    return {(leaves(tree)[0], leaves(tree)[-1] + 1)} | spans(tree[0]) | spans(tree[1])


def edges(tree):
    """The undirected tree's edges, as the groups of leaves that meet at either end."""
    everything = set(leaves(tree))

    def groups(node):
        return [[node]] if isinstance(node, int) else [leaves(child) for child in node]

    def under(node):
        if isinstance(node, int):
            return
        rest = sorted(everything - set(leaves(node)))
        for child, sibling in (node, node[::-1]):
            yield groups(child), [leaves(sibling), rest]
            yield from under(child)

    return [(groups(tree[0]), groups(tree[1])), *under(tree[0]), *under(tree[1])]


def averaged_length(tree, d):
    """Equation 6, with equations 3 and 4 averaged over all choices of leaves."""
    total = 0
    for ends in edges(tree):
        groups = [group for end in sorted(ends, key=len) for group in end]
        choices = itertools.product(*groups)
        if len(groups) == 2:
            values = [d[a, b] for a, b in choices]
        elif len(groups) == 3:
            values = [(d[j, a] + d[j, b] - d[a, b]) / 2 for j, a, b in choices]
        else:
            values = [
                (d[a, g] + d[a, h] + d[b, g] + d[b, h] - 2 * d[a, b] - 2 * d[g, h]) / 4
                for a, b, g, h in choices
            ]
        total += np.mean(values)
    return total


def paths(tree):
    """Each pair of words, and which edges lie on the path between them."""
    pairs = list(itertools.combinations(leaves(tree), 2))
    sides = [set(itertools.chain(*near)) for near, _ in edges(tree)]
    return pairs, np.array([[(j in s) != (k in s) for s in sides] for j, k in pairs])


def least_squares_length(tree, d):
    pairs, on_path = paths(tree)
    return np.linalg.lstsq(on_path * 1.0, [d[pair] for pair in pairs])[0].sum()


def additive_distances(tree, random):
    pairs, on_path = paths(tree)
    d = np.zeros((len(leaves(tree)),) * 2)
    d[tuple(np.transpose(pairs))] = on_path @ random.uniform(0.2, 2, on_path.shape[1])
    return d + d.T


def smoothed_covariance(corpus, tags, j, k, gamma):
    """Algorithm 1 for positions j < k of `tags`; `corpus` holds (tags, vectors)."""
    total, weight = 0, 0
    for other, vectors in corpus:
        for jj, kk in itertools.product(range(len(other)), repeat=2):
            if (other[jj], other[kk]) == (tags[j], tags[k]) and jj < kk:
                kappa = abs((k - j) - (kk - jj)) / ((k - j) + (kk - jj))
                kernel = max(0, 1 - kappa / gamma)
                total = total + kernel * np.outer(vectors[jj], vectors[kk])
                weight += kernel
    return total / weight


def second_moment(corpus, tag):
    rows = [v for tags, vectors in corpus for t, v in zip(tags, vectors) if t == tag]
    return np.mean([np.outer(row, row) for row in rows], axis=0)


def spectral_distance(cross, own_j, own_k, m):
    """Equation 5."""

    def log_lambda(matrix):
        return np.log(np.linalg.svd(matrix, compute_uv=False)[:m].prod())

    return -log_lambda(cross) + log_lambda(own_j) / 2 + log_lambda(own_k) / 2


def sample_linear_tree(tree, random, samples, m, p):
    """Word vectors `[sample, word, p]` from Assumption 1, with Gaussian noise."""
    vectors = np.zeros((samples, len(leaves(tree)), p))

    def descend(node, state):
        if isinstance(node, int):
            emission = np.linalg.qr(random.normal(size=(p, m)))[0]
            vectors[:, node] = state @ emission.T + 0.3 * random.normal(
                size=(samples, p)
            )
            return
        rotation = np.linalg.qr(random.normal(size=(m, m)))[0]
        state = 0.8 * state @ rotation + 0.6 * random.normal(size=(samples, m))
        for child in node:
            descend(child, state)

    descend(tree, random.normal(size=(samples, m)))
    return vectors
