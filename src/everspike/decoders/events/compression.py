"""How large an LZ4 or Zstandard packet can become, from its block headers alone."""

_LZ4_MAGIC = bytes.fromhex("04224d18")
_ZSTD_MAGIC = bytes.fromhex("28b52ffd")
_LZ4_BEST_RATIO = 255
_ZSTD_LARGEST_BLOCK = 128 << 10


def expanded_size_bound(packet: bytes) -> int:
    """An upper bound on the decompressed size; 0 unless the packet is exactly one frame."""
    if len(packet) < 7:
        return 0
    if packet.startswith(_LZ4_MAGIC):
        return _lz4_bound(packet)
    if packet.startswith(_ZSTD_MAGIC):
        return _zstd_bound(packet)
    return 0


def _lz4_bound(frame: bytes) -> int:
    flags = frame[4]
    has_dictionary, has_checksum, has_size, has_block_checksums = (
        flags >> bit & 1 for bit in (0, 2, 3, 4)
    )
    largest_block = 1 << (8 + 2 * (frame[5] >> 4 & 7))
    position = 7 + 8 * has_size + 4 * has_dictionary
    total = 0
    while size := int.from_bytes(frame[position : position + 4], "little") & 0x7FFFFFFF:
        total += min(size * _LZ4_BEST_RATIO, largest_block)
        position += 4 + size + 4 * has_block_checksums
    return total if position + 4 + 4 * has_checksum == len(frame) else 0


def _zstd_bound(frame: bytes) -> int:
    flags = frame[4]
    has_checksum, single_segment = flags >> 2 & 1, flags >> 5 & 1
    window_bytes = 1 - single_segment
    dictionary_bytes = (0, 1, 2, 4)[flags & 3]
    size_bytes = (single_segment, 2, 4, 8)[flags >> 6]
    position = 5 + window_bytes + dictionary_bytes + size_bytes
    total = 0
    while position < len(frame):
        head = int.from_bytes(frame[position : position + 3], "little")
        is_last, is_run, is_compressed, size = head & 1, head & 2, head & 4, head >> 3
        total += _ZSTD_LARGEST_BLOCK if is_compressed else size
        position += 3 + (1 if is_run else size)
        if is_last:
            return total if position + 4 * has_checksum == len(frame) else 0
    return 0
