"""The types that memory can have.

Storing converts as C does: an integer wraps to the type's width, a float is rounded to float32 or cut towards zero
to an integer (an error if that does not fit the type), and bool keeps whether the value is non-zero.
"""

from __future__ import annotations

from typing import NamedTuple


class DType(NamedTuple):
    """How a type of element is stored."""

    bits: int
    is_float: bool = False
    signed: bool = True


#: By their numpy names. There is no uint64, as arithmetic is signed and 64 bits wide.
DTYPES = {
    "bool": DType(1, signed=False),
    **{f"int{bits}": DType(bits) for bits in (8, 16, 32, 64)},
    **{f"uint{bits}": DType(bits, signed=False) for bits in (8, 16, 32)},
    **{f"float{bits}": DType(bits, is_float=True) for bits in (32, 64)},
}
