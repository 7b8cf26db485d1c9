"""A sentence's links, the links that may be added to them, and their brackets."""

from spectral_jax.sentence import Span

NOBODY = -1

Candidate = tuple[int, int, int]
"""A source, a target, and the set of permitted depths, with bit `d` for depth `d`."""

_SHALLOW, _DEEP, _EITHER = 1, 2, 3


class Links:
    """Links of depth 0 or 1 among `n` words, each with at most one from either side.

    Attributes:
      parent: For each word, the source of the link that comes from its left.
      depth: The depth of that link.
      right_parent: The source of the link that comes from its right.
      left_targets: The targets of its leftward links, nearest first.
      right_links: The number of its rightward links.
      deep_left, deep_right: Whether it has a link of depth 1 on that side.
      reach: The leftmost word that leftward links lead to, itself included.
      shallow_reach: The same, when the first link must have depth 0.
    """

    def __init__(self, n: int) -> None:
        self.parent, self.right_parent = [NOBODY] * n, [NOBODY] * n
        self.depth, self.right_links = [0] * n, [0] * n
        self.left_targets: list[tuple[int, ...]] = [()] * n
        self.deep_left, self.deep_right = [0] * n, [0] * n
        self.reach, self.shallow_reach = list(range(n)), list(range(n))

    def add(self, source: int, target: int, depth: int) -> None:
        """Adds a link to or from the latest word."""
        if source < target:
            self.parent[target], self.depth[target] = source, depth
            self.right_links[source] += 1
            self.deep_right[source] |= depth
        else:
            self.right_parent[target] = source
            self.left_targets[source] += (target,)
            self.deep_left[source] |= depth
            self.reach[source] = self.reach[target]
            if not depth:
                self.shallow_reach[source] = self.reach[target]

    def descends(self, word: int, ancestor: int) -> bool:
        """Whether rightward links lead from `ancestor` to `word`."""
        while word > ancestor:
            word = self.parent[word]
        return word == ancestor

    def is_barred(self, k: int) -> bool:
        """Whether a word that `k` reaches leads back to it through a deep link."""
        word, parent, reach = k, self.parent, self.reach[k]
        while parent[word] >= reach:
            if self.depth[word]:
                return True
            word = parent[word]
        return False

    def creditor(self, k: int) -> int:
        """The word, if any, whose bracket crosses `k`'s until another link is added."""
        word = self.parent[self.reach[k]]
        return NOBODY if word == NOBODY or self.descends(k, word) else word

    def candidates(self, k: int, creditor: int) -> list[Candidate]:
        """The links that could join the latest word, `k`, to one before `k - 1`.

        Those into `k` come first, nearest first, and then the one out of it.
        """
        found = self._into(k, creditor) if self.parent[k] == NOBODY else []
        target, parent = self.reach[k] - 1, self.parent[k]
        if not 0 <= target < k - 1 or self.is_barred(k):
            return found
        if target < parent and self.descends(parent, target):
            return found
        depths = _DEEP if self.deep_left[k] else _EITHER
        if parent > target or self.depth[k]:
            depths &= _DEEP
        elif self.reach[target] <= parent:
            depths &= _SHALLOW
        if creditor != NOBODY:
            depths &= 1 << self.deep_left[k]
        return [*found, (k, target, depths)] if depths else found

    def _into(self, k: int, creditor: int) -> list[Candidate]:
        found, source, reach = [], k - 1, self.reach[k]
        nearest = self.left_targets[k][-1] if reach < k else k
        while (source := self.parent[source]) != NOBODY and source >= creditor:
            if source > nearest:
                continue
            above = self.right_parent[source]
            covered = NOBODY < above < k
            if covered and self._meets_deep_link(above, k):
                continue
            depths = _DEEP if covered or self.deep_right[source] else _EITHER
            if source >= reach:
                depths &= _SHALLOW if source >= self.shallow_reach[k] else _DEEP
            if source == creditor:
                depths &= 1 << self.depth[reach]
            if depths:
                found.append((source, k, depths))
        return found

    def _meets_deep_link(self, word: int, k: int) -> bool:
        """Whether `word`, or one that reaches it from before `k`, has a deep link."""
        while NOBODY < word < k:
            if self.deep_left[word] or self.deep_right[word]:
                return True
            word = self.right_parent[word]
        return False


def brackets(links: Links) -> list[Span]:
    """The brackets of two or more words, the whole sentence among them, in order.

    A word's bracket covers what it reaches by links of depth 0, and a second one what
    it reaches by all its links.
    """
    n = len(links.parent)
    closed: set[Span] = {(0, n)}
    starts: set[int] = set()  # Of the brackets that end at the previous word.
    for k, parent in enumerate(links.parent):
        stretched = {start for start in starts if start <= parent}
        if links.depth[k]:
            if not any(start <= parent < end < n for start, end in closed):
                stretched.discard(max(stretched, default=NOBODY))
            closed.update((start, k) for start in starts - stretched)
            enclosed = (
                links.depth[parent] and links.parent[parent] >= links.reach[parent]
            )
            stretched.add((links.shallow_reach if enclosed else links.reach)[parent])
        else:
            closed.update((start, k) for start in starts - stretched)
        starts = stretched | {links.shallow_reach[k], links.reach[k]}
    closed.update((start, n) for start in starts)
    return sorted((start, end) for start, end in closed if end - start > 1)
