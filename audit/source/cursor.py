"""Positions, found by walking the text in step with the tree.

LibCST's PositionProvider costs three times the parse. Lowering visits nodes in source order anyway, so it is enough
to find each token after the one before. All that can lie between is white space, punctuation and comments.
"""

from __future__ import annotations


class Cursor:
    def __init__(self, text: str) -> None:
        self.text = text
        self.position = 0
        self._next_hash = -1

    def take(self, token: str) -> int:
        """Move past the next `token` outside comments, and return where it starts."""
        start = self.text.find(token, self.position)
        if start > self._next_hash:
            start = self._skip_comments(token, start)
        self.position = start + len(token)
        return start

    def _skip_comments(self, token: str, start: int) -> int:
        text, position = self.text, self.position
        while 0 <= (found := text.find("#", position)) < start:
            position = text.find("\n", found)
            if position > start:
                start = text.find(token, position)
        self._next_hash = len(text) if found < 0 else found
        return start
