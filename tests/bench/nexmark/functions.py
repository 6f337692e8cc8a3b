"""The Python function that q14 calls."""

import pyarrow as pa
import pyarrow.compute as pc


def count_char(texts: pa.Array, characters: pa.Array) -> pa.Array:
    """How often each row's text has that row's character."""
    counts = pa.nulls(len(texts), pa.int64())
    for character in pc.unique(characters).drop_null():
        found = pc.count_substring(texts, character.as_py())
        counts = pc.if_else(pc.equal(characters, character), found, counts)
    return counts
