"""Output of any length in bounded memory: its start and its end."""

from actors.text import keep_ends, omission

END_BYTES = 31_000
_BINARY_SAMPLE_BYTES = 2000


class Output:
    def __init__(self) -> None:
        self.size = 0
        self._head = bytearray()
        self._tail = bytearray()

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = END_BYTES - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-END_BYTES]

    def skip(self, size: int) -> None:
        self.size += size

    def text(self, encoding: str = "utf-8") -> str:
        left_out = self.size - len(self._head) - len(self._tail)
        pieces = (self._head, self._tail) if left_out else (self._head + self._tail,)
        text = omission(left_out).join(piece.decode(encoding, "replace") for piece in pieces)
        if "\0" in text:
            sample = keep_ends(text.replace("\0", "\ufffd"), _BINARY_SAMPLE_BYTES)
            return f"[{self.size} bytes of binary data, which begin and end as follows]\n{sample}"
        return keep_ends(text, 2 * END_BYTES + 100)
