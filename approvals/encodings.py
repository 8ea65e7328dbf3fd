"""Opens text files however an editor or a shell saved them."""

import io
import json
from pathlib import Path


def open_text(path: Path) -> io.TextIOWrapper:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark, and any line ending.

    Bytes that don't decode come through as lone surrogates, so that the reader can name their line.
    """
    file = path.open("rb")
    encoding = json.detect_encoding(file.peek(4)[:4])
    errors = "surrogateescape" if encoding.startswith("utf-8") else "surrogatepass"
    return io.TextIOWrapper(file, encoding=encoding, errors=errors)
