import re
import subprocess
import sys

from tests.support.outside import ROOT


def test_the_readmes_script():
    (script,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "error leaf02 port 11 <-> spine01 port 2: the link runs at 1x" in result.stdout
    assert "slow uplink: leaf02 port 11 <-> spine01 port 2 at 1xHDR" in result.stdout
