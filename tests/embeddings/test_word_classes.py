from spectral_jax.embeddings import contexts, word_classes
from spectral_jax.progress import Run
from spectral_jax.text.classes import look_up


def test_unseen_words_take_the_class_of_words_that_end_or_count_alike():
    stems = [a + b for a in "bcdfg" for b in "aeiou"]
    rows = [["is", stem + "ing", "."] for stem in stems]
    rows += [["page", str(i), "."] for i in range(25)]
    rows += [["is", "going", "."], ["page", "one", "."]] * 3
    classes = word_classes.brown(*contexts.of(rows), Run(), 5)
    assert look_up(classes, "zooming") == classes["going"]
    assert look_up(classes, "1,999") == classes["one"] != classes["going"]
    assert look_up(classes, "quokka") in classes.values()
