"""Fuzz one reader with atheris, which is not among the tests' needs: `make fuzz` runs them all."""

import sys
import tempfile
import zlib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["ibmad"], enable_loader_override=False):
    from tests.support.readers import READERS


def main(name, *options):
    reader = READERS[name]
    with tempfile.TemporaryDirectory() as corpus:
        seeds = reader.seeds()
        for index, seed in enumerate(seeds):
            Path(corpus, str(index)).write_bytes(seed)
        limits = ["-runs=1000000", "-timeout=10", f"-max_len={2 * max(map(len, seeds)) + 200}"]
        # Layouts share their code, so by coverage alone most attributes' seeds would be dropped.
        words = [sys.argv[0], *limits, "-keep_seed=1", f"-artifact_prefix=crash-{name}-", *options, corpus]
        atheris.Setup(words, lambda data: reader(data, deep=zlib.crc32(data) % reader.use_every == 0))
        atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else print(*READERS)
