"""The distilled parser's thresholds and weights, with how each was chosen.

The recipe was tuned by hand, as a whole, on the sentence F1 of the `dev` splits in
docs/distilled.md, with one value for all languages. No grid was kept for any single
value. Where more is known of a choice, its comment says so.
"""

from typing import NamedTuple


class Constants(NamedTuple):
    """A tag's *start rate* and *end rate* are how often it follows and precedes a mark
    or sentence boundary, where 1 is chance. Penalties and bonuses are log weights.
    """

    # Placeholders. In 26 treebanks, `<unk>` repeats at 0.57 of chance or more.
    placeholder_share: float = 0.03  # Of all words.
    placeholder_repeats: float = 0.4  # Relative to chance.
    placeholder_class: float = 0.9  # A tag with this share of them is never a verb.

    # Direction. Uyghur needs a weight over 0.45; at 1, small German texts can flip.
    ending_letters: int = 2
    ending_weight: float = 0.7

    # The weights of spelling in word classes. Features that overlap count for less.
    shape_weight: float = 2.0
    suffix_weight: float = 0.5
    prefix_weight: float = 0.3
    length_weight: float = 0.5

    # The roles of tags. Thresholds on rates include the floor.
    rate_pseudocount: int = 10
    rate_floor: float = 0.03  # Added to every rate, to bound its log.
    connective_end_rate: float = 0.4
    connective_context: float = 0.6  # The mean end rate of the words before it.
    # English has 0.035 or more, Chinese 0.013, Spanish about 0, and French -0.012.
    noun_last_margin: float = 0.01

    # Finite verbs.
    clause_lengths: tuple[int, int] = (4, 25)  # Such sentences should have a verb.
    verb_share: float = 0.003  # Of all words, for a tag to be tried as a verb.
    subject_lift: int = 4  # Subjects precede verbs at this multiple of chance,
    subject_share: float = 0.45  # or with this share of their occurrences.
    verb_pseudocount: int = 20
    verb_likeness: float = 0.3  # Its rate after subjects, against known verbs'.
    verb_start_rate: float = 1.5  # A tag that opens sentences more often is no verb.
    verb_evidence: float = 0.4  # English, Icelandic and German pass; Chinese does not.
    verb_evidence_without_stops: float = 0.3  # German passes; Chinese is under 0.2.
    verb_majority: float = 0.6  # Of the views whose verbs seldom end a sentence.

    # The span prior.
    broken_penalty: float = 4.0  # This and the next serve the EM models too.
    top_penalty: float = 2.0
    enclosure_penalty: float = 4.0
    clitic_penalty: float = 4.0
    compound_penalty: float = 2.0
    clause_penalty: float = 2.0
    head_final_penalty: float = 2.0  # Keeps Japanese out of a poor optimum.
    chunk_penalty: float = 0.5
    postposition_penalty: float = 3.0  # This and the next, for models of 0.3.0.
    clause_final_penalty: float = 1.0
    edge_weight: float = 0.3
    # Of the top weight, for `edges`. Without this test, induced classes lost 10 points.
    edge_trust: float = 0.6

    # The teachers: the scores of `rule`, the penalty of `edges`, and the vote.
    rule_segment_bonus: float = 0.125
    rule_compound_penalty: float = 0.25
    rule_chunk_penalty: float = 0.3
    rule_subject_penalty: float = 0.5
    rule_punctuation_penalty: float = 1.0
    rule_top_penalty: float = 5.0
    edges_chunk_penalty: float = 2.0
    least_agreement: float = 0.4  # Of the best teacher's, or the teacher is dropped.
    vote_weights: tuple[float, ...] = (3.0, 1.0)  # β in the first epochs; then 0.

    # The teachers' cost. Short sentences teach nearly as well, and DMV+CCM is quartic.
    voted_sentences: int = 6000
    voted_length: int = 20
    teacher_iterations: int = 8

    # The students' stepwise EM.
    terminal_count: int = 20  # A rarer word is read as its tag.
    tag_pseudocount: int = 10  # A word seen this often is half smoothed to its tag.
    initial_words: float = 4000.0  # The random start weighs as much as so many words.
    epoch_sentences: int = 5000
    batch_size: int = 32
    batches_per_update: int = 3
    # Large steps explore. The last epochs settle, with ever smaller ones.
    step_size: float = 0.6
    decay_start: float = 0.6  # A share of the epochs, as is the period.
    decay_period: float = 0.3
    decay_factor: float = 0.35

    # Decoding.
    own_tags_share: float = 0.35  # The least weight of the text's own tags.
    width_exponent: float = 0.4  # Marginals are divided by the width to this power.
    segment_bonus: float = 0.5  # Added to the marginal of a span between two marks.

    # Heads. Chosen one at a time, by mean accuracy on `dev` in fifteen UD languages.
    rare_frequency: float = 1e-4  # Assumed of each word that is read as its tag.
    content_entropy: float = 3.0  # In nats, of the words of a content word's tag.
    content_surprisal: float = 6.0  # In nats: a content word is under 1 in 400 words.
    first_half_weights: tuple[float, float] = (2.5, 3.0)  # Of `heads.Traits`.
    second_half_weights: tuple[float, float] = (2.0, 1.5)
    first_half_bonus: tuple[float, float] = (-0.75, 0.5)  # Head-initial, head-final.
    introduced_penalty: float = 1.0
    finite_verb_bonus: float = 1.0
    tag_bonuses: tuple[tuple[str, float], ...] = (
        ("VERB", 2.0),
        ("NOUN PROPN", 1.0),
        ("ADP AUX CCONJ CONJ DET PART PRT SCONJ", -2.0),
    )


CONSTANTS = Constants()
