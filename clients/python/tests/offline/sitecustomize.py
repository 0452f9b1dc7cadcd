"""Inspect's mock model counts tokens with a vocabulary that tiktoken downloads. Here each byte is a token instead."""

from tiktoken import Encoding, registry

registry.ENCODINGS["o200k_base"] = Encoding(
    "bytes", pat_str=r"(?s).{1,64}", mergeable_ranks={bytes([n]): n for n in range(256)}, special_tokens={}
)
