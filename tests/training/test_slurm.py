import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from torch.distributed.run import parse_args

SCRIPT = re.search(r"```bash\n(.*?)```", (Path(__file__).parents[2] / "docs/cluster.md").read_text(), re.DOTALL)[1]


@pytest.mark.parametrize(
    ("status", "seconds", "restarts", "is_requeued"),
    [(0, 9000, 0, False), (1, 9000, 2, True), (1, 20, 0, False), (1, 9000, 30, False)],
)
def test_the_documented_job_requeues_only_a_run_that_was_cut_off(status, seconds, restarts, is_requeued):
    stand_ins = f"""
    srun() {{ echo "$@"; SECONDS={seconds}; return {status}; }}
    scontrol() {{ if [ "$1" = show ]; then printf 'a\\nb\\n'; else echo "$@"; fi; }}
    """
    job = {"JOB_ID": 7, "JOB_NODELIST": "a,b", "JOB_NUM_NODES": 2, "CPUS_PER_TASK": 4, "RESTART_COUNT": restarts}
    environment = os.environ | {f"SLURM_{name}": str(value) for name, value in job.items()}
    result = subprocess.run(["bash", "-uc", stand_ins + SCRIPT], env=environment, capture_output=True, text=True)
    launch, *afterwards = result.stdout.splitlines()
    assert (result.returncode, afterwards) == (status, ["requeue 7"] * is_requeued)
    torchrun = parse_args(shlex.split(launch.partition("torchrun")[2]))
    assert (torchrun.nnodes, torchrun.rdzv_endpoint, torchrun.training_script) == ("2", "a:29500", "slipcli")
