"""The weight and depth of a link, from the best label that its two words share."""

from spectral_jax.cover_links.lexicon import LEFT, RIGHT, Lexicon, Point

Match = tuple[float, int, bool, float]
"""The chosen point's score and label, whether that point is already used, and the top
score of any point. A score of 0 means that none is chosen."""

NO_MATCH: Match = (0.0, -1, False, 0.0)


def match(points: list[Point], used: int, offer: dict[int, float]) -> Match:
    """How well one side of a word, with `used` points taken, fits another's offer.

    A point scores what its best strong label does, and can be chosen only if no other
    label ties with that. The first unused point is preferred to all the used ones.
    """
    chosen, winner, stale, top = NO_MATCH
    for point in points:
        best, best_label = 0.0, -1
        for label in point.leaders:
            if label in offer:
                mass = point.mass[label]
                score = mass / point.visits
                if mass <= point.stops or score < best:  # The rest are no heavier.
                    break
                if offer[label] < score:
                    score = offer[label]
                if score >= best:
                    best, best_label = score, label if score > best else -1
        if best > top:
            top = best
        if best_label >= 0 and (not used or best > chosen):
            chosen, winner, stale = best, best_label, used > 0
        if not used:
            break
        used -= 1
    return chosen, winner, stale, top


def weigh(lexicon: Lexicon, earlier: Match, later: Match) -> tuple[float, float, int]:
    """The weights of the rightward and leftward link between two words, and the depth.

    The better match's label names a prototype of one of the words, `a`, whose scores
    tell whether such words send links or receive them. Only positive weights count.
    """
    strength, label, _, _ = later if later[0] >= earlier[0] else earlier
    if not strength:
        return 0.0, 0.0, 0
    a_is_later = label & 1
    prototype = lexicon[label >> 1][LEFT if a_is_later else RIGHT][0]
    alpha, gamma, visits = prototype.alpha, prototype.gamma, prototype.visits or 1
    outward = prototype.beta / visits
    inward = (alpha if -abs(alpha) <= gamma <= 0 else gamma) / visits
    depth = 1 if outward <= 0 and alpha < 0 < gamma else 0
    if outward <= 0 and inward <= 0:
        a, b = (later, earlier) if a_is_later else (earlier, later)
        outward, inward = a[3] if outward == 0 else 0.0, b[0]
    else:
        outward = outward if outward < strength else strength
        inward = inward if inward < strength else strength
    return (inward, outward, depth) if a_is_later else (outward, inward, depth)
