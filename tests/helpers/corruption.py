"""Corrupts valid input at random."""
EDGES = [0, 1, 7, 8, 9, 64, 0x7f, 0xff, 0xfff8, 0xffff, 2**31 - 1, 2**31, 2**32 - 1, 2**61, 2**63, 2**64 - 640,
         2**64 - 512, 2**64 - 8, 2**64 - 1]


def corrupt(data, chance):
    """A few changes of the kinds that find bugs: flipped bits, extreme numbers in any width, and moved runs."""
    data = bytearray(data)
    for _ in range(chance.choice([1, 1, 2, 4, 16])):
        # The start holds the attrs, on which the meaning of everything else depends.
        place = chance.randrange(min(len(data), chance.choice([600, len(data), len(data)])))
        kind = chance.randrange(5)
        if kind < 2:
            data[place] ^= 1 << chance.randrange(8)
        elif kind < 4:
            width = chance.choice([1, 2, 4, 8])
            place -= place % width
            data[place:place + width] = (chance.choice(EDGES) % 256**width).to_bytes(width, chance.choice(
                ["little", "little", "big"]))
        else:
            source = chance.randrange(len(data)) & ~7
            run = data[source:source + 8 * chance.randrange(1, 12)]
            data[place & ~7:(place & ~7) + len(run)] = run
    return bytes(data)
