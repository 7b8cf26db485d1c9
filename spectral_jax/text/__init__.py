"""What a model sees of a sentence: words, tags or classes, and punctuation cues."""
