"""The neural parser's mathematics: a BiLSTM that scores spans, arcs and tags."""
