from pathlib import Path

import pytest

from ibmad.formats.config import Config, read_config


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_settings_are_decoded_like_all_text(encoding, ending):
    Path("ibdiag.conf").write_bytes(ending.join(["# für das Labor", "CA=mlx5_1", "Port=2"]).encode(encoding))
    assert read_config("ibdiag.conf") == Config(ca="mlx5_1", port=2)
