"""Seginer's parser with no bookkeeping: everything is derived from the list of links.

A label is (word, "class") or (word, "adjacent"), and a side is -1 or 1.
"""

import collections
import dataclasses
import itertools

SWAPPED = {"class": "adjacent", "adjacent": "class"}


@dataclasses.dataclass
class Point:
    visits: int = 0
    stops: int = 0
    alpha: float = 0.0
    beta: float = 0.0
    gamma: float = 0.0
    mass: dict = dataclasses.field(default_factory=dict)  # Last increased last.

    def leaders(self):
        return sorted(self.mass, key=self.mass.get)[::-1][:10]

    def strong(self):
        return [label for label in self.leaders() if self.mass[label] > self.stops]

    def share(self, x):
        return x / self.visits if self.visits else 0.0


def offer(lexicon, word, side):
    point, found = lexicon[word, side, 0], {(word, "adjacent"): 1.0}
    for other, kind in point.leaders():
        found.setdefault((other, SWAPPED[kind]), point.share(point.mass[other, kind]))
    return found


Choice = collections.namedtuple("Choice", "score label point top")
NO_CHOICE = Choice(0, None, None, 0)


class Parse:
    """`links[source, target]` is a depth; `lessons` are for `learn`."""

    def __init__(self, lexicon, words, stops):
        self.lexicon, self.words, self.stops = lexicon, words, [*stops, True]
        self.links, self.used, self.lessons = {}, collections.Counter(), []
        self.forced = 0
        for k in range(len(words)):
            if k and not stops[k]:
                for link, weighed in [
                    (link, self.weigh(*link)) for link in ((k - 1, k), (k, k - 1))
                ]:
                    if weighed[0] > 0:
                        self.add(*link, *weighed[1:])
                while self.extend(k):
                    pass
            self.observe(k)
        self.observe(len(words))

    def source(self, x, side):
        return next((s for s, t in self.links if t == x and (s - x) * side > 0), None)

    def targets(self, x, side):
        return [t for s, t in self.links if s == x and (t - x) * side > 0]

    def climb(self, x, side=-1):
        above = self.source(x, side)
        return [] if above is None else [above, *self.climb(above, side)]

    def reach(self, x, deepest=1):
        near = [t for t in self.targets(x, -1) if self.links[x, t] <= deepest]
        return min([x, *map(self.reach, near)])

    def deep(self, x, *sides):
        return any(self.links[x, t] for side in sides for t in self.targets(x, side))

    def barred(self, k):
        steps = itertools.pairwise([k, *self.climb(k)])
        return any(self.links[s, t] and s >= self.reach(k) for t, s in steps)

    def look(self, x, y):
        side = 1 if y > x else -1
        shown, used = offer(self.lexicon, self.words[y], -side), self.used[x, side]
        clear, top = {}, 0
        for i in range(used + 1):
            point = self.lexicon[self.words[x], side, i]
            scores = {
                label: min(point.share(point.mass[label]), shown.get(label, 0))
                for label in point.strong()
            }
            best = max(scores.values(), default=0)
            top = max(top, best)
            if best > 0 and list(scores.values()).count(best) == 1:
                clear[i] = best, max(scores, key=scores.get)
        if not clear:
            return NO_CHOICE._replace(top=top)
        i = used if used in clear else max(clear, key=lambda i: clear[i][0])
        return Choice(*clear[i], "unused" if i == used else "used", top)

    def weigh(self, source, target):
        """The link's weight and depth, and the kind of point that its source chose."""
        own = self.look(source, target)
        both = abs(source - target) == 1 or not own.score
        seen = {source: own, target: self.look(target, source) if both else NO_CHOICE}
        other, leader = sorted(seen, key=lambda x: (seen[x].score, x))
        if not (mu := seen[leader].score):
            return 0, 0, None
        word, kind = seen[leader].label
        a, b = (leader, other) if kind == "class" else (other, leader)
        p = self.lexicon[word, 1 if b > a else -1, 0]
        direct = p.gamma <= 0 and abs(p.alpha) >= abs(p.gamma)
        out = min(mu, p.share(p.beta))
        back = min(mu, p.share(p.alpha if direct else p.gamma))
        depth = int(out <= 0 and p.alpha < 0 < p.gamma)
        if out <= 0 and back <= 0:
            out, back = seen[a].top if out == 0 else out, seen[b].score
        return max(out if a == source else back, 0), depth, own.point

    def add(self, source, target, depth, point=None):
        self.links[source, target] = depth
        self.used[source, 1 if target > source else -1] += point == "unused"

    def candidates(self, k, debtor):
        """Each possible link, with the depths that are demanded of it."""
        parent, reach, left = self.source(k, -1), self.reach(k), self.targets(k, -1)
        for j in self.climb(k - 1) if parent is None else []:
            if (left and j > min(left)) or (debtor is not None and j < debtor):
                continue
            if any(self.deep(x, -1, 1) for x in self.climb(j, 1) if x != k):
                continue
            must = (
                {1} if self.deep(j, 1) or self.source(j, 1) not in (None, k) else set()
            )
            if j >= reach:
                must.add(int(j < self.reach(k, 0)))
            if j == debtor:
                must.add(self.links[j, reach])
            yield (j, k), must
        t = reach - 1
        if 0 <= t < k - 1 and t not in self.climb(k)[1:] and not self.barred(k):
            must = {1} if self.deep(k, -1) else set()
            if parent is not None and (parent > t or self.links[parent, k]):
                must.add(1)
            elif parent is not None and self.reach(t) <= parent:
                must.add(0)
            if debtor is not None:
                must.add(self.links[k, left[-1]])
            yield (k, t), must

    def extend(self, k):
        debtor = self.source(self.reach(k), -1)
        debtor = None if debtor in self.climb(k) else debtor
        possible = [
            (x, must) for x, must in self.candidates(k, debtor) if len(must) < 2
        ]
        held, heaviest, any_fresh = None, 0, False
        for (source, target), must in possible:
            weight, depth, point = self.weigh(source, target)
            if not weight or must - {depth}:
                continue
            fresh = point != "used"
            if held and source == k:
                own = fresh, weight, target - k
                wins = own > (any_fresh, heaviest, held[0] - k)
            else:
                wins = weight > heaviest or (fresh and not any_fresh)
            if wins:
                held, heaviest = (source, target, depth, point), weight
            any_fresh |= fresh
        if not held and debtor is not None and possible:

            def rank(candidate):
                (source, target), _ = candidate
                point = self.lexicon[self.words[source], -1 if source == k else 1, 0]
                most = max(point.mass.values(), default=0)
                return len(point.strong()), most, -abs(source - target), target == k

            link, must = max(possible, key=rank)
            held, self.forced = (*link, min(must, default=0)), self.forced + 1
        if held:
            self.add(*held)
        return bool(held)

    def observe(self, k):
        words = self.words
        if k < len(words):
            near = [None]
            if k and not self.stops[k]:
                closed = self.reach(k) == 0 or self.barred(k)
                near = [*self.targets(k, -1), None if closed else self.reach(k) - 1]
            for i, x in enumerate(near[: self.used[k, -1] + 1]):
                self.lessons.append((words[k], -1, i, x if x is None else words[x]))
        for x in [k - 1, *self.climb(k - 1)] if k else []:
            i = len(set(self.targets(x, 1)) - {k})
            if i <= self.used[x, 1]:
                closed = self.stops[x + 1] or k == len(words)
                self.lessons.append((words[x], 1, i, None if closed else words[k]))
            if x == self.source(k, -1):
                break

    def brackets(self):
        found = set()
        for k in range(len(self.words)):
            if (p := self.source(k, -1)) is not None:
                around = sorted(
                    (each for each in found if each[0] <= p <= each[1]),
                    key=lambda each: each[1] - each[0],
                )
                moved = {x for x in around[self.links[p, k] :] if x[1] == k - 1}
                found = found - moved | {(first, k) for first, _ in moved}
                if self.links[p, k]:
                    above = self.source(p, -1)
                    inner = self.links.get((above, p)) and above >= self.reach(p)
                    found.add((self.reach(p, 0 if inner else 1), k))
            found |= {(self.reach(k, 0), k), (self.reach(k), k)}
        found.add((0, len(self.words) - 1))
        return sorted((first, last + 1) for first, last in found if first < last)


def learn(lexicon, lessons):
    def read(word, side):
        near, far = lexicon[word, -side, 0], lexicon[word, side, 0]
        shown = offer(lexicon, word, -side)
        labels = sorted(shown.items(), key=lambda each: each[1])[::-1][:10]
        if side == -1:
            dropped = offer(lexicon, word, -1).keys() - {(word, "adjacent")}
            labels = [each for each in labels if each[0] not in dropped]
        alpha = bool(near.strong() and not far.strong())
        alpha -= bool(near.mass and not near.strong())
        return labels, alpha, near.share(near.alpha), near.share(near.beta)

    before = [word and read(word, side) for _, side, _, word in lessons]
    for (word, side, i, _), evidence in zip(lessons, before):
        point = lexicon[word, side, i]
        point.visits += 1
        point.stops += not evidence
        for label, weight in evidence[0] if evidence else []:
            point.mass[label] = point.mass.pop(label, 0.0) + weight
        if evidence and i == 0:
            point.alpha += evidence[1]
            point.beta += evidence[2]
            point.gamma += evidence[3]
