import os
import subprocess
import sys

import pytest

from harness import BIN, ROOT


@pytest.mark.root
@pytest.mark.timeout(600)
@pytest.mark.usefixtures("kafka")  # The namespaces could not fetch its jars.
def test_a_host_is_cut_off_and_healed(tmp_path):
    # Whatever it starts and makes ends with these namespaces.
    command = ["unshare", "--net", "--pid", "--mount-proc", "--kill-child"]
    command += ["env", f"PYTHONPATH={ROOT}/tests", f"WEIR_BIN={BIN}", sys.executable, "-B"]
    command += [ROOT / "tests/multinode/multinode.py", tmp_path]
    subprocess.run(["sudo"] * (os.geteuid() != 0) + command, check=True)
