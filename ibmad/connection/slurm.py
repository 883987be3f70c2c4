"""Asks Slurm's own programs about a job."""

from __future__ import annotations

import os
import re
import subprocess

from ibmad.errors import InputError
from ibmad.fabric.job import Run
from ibmad.fabric.names.lists import expand
from ibmad.text import printable

SLURM_SECONDS = 30

_JOB_ID = re.compile(r"[0-9]{1,10}([_+][0-9]{1,10})?")
_SACCT_FIELDS = "JobID,UID,Submit,Start,End,State,NodeList"
_SACCT_ROW = re.compile(r"([^|]+)\|([0-9]*)\|([0-9]+)\|([0-9]+|None|Unknown)\|([0-9]+|None|Unknown)\|(\w+)[^|]*\|(.*)")


def job_hosts(job: int | str) -> list[str]:
    """The hosts of a job, of an array's task (`12_3`) or of a heterogeneous job's part (`12+1`), by Slurm's names."""
    hosts = _ask_slurm("squeue", job, ["--format=%N", "--all"], "give the job's hosts with --hosts")
    if not hosts.strip():
        raise InputError(f"job {job} has no hosts: it is still waiting, has ended, or is one that Slurm hides from you")
    return expand(hosts)


def job_runs(job: int | str) -> list[Run]:
    """Each time that a job ran, oldest first, from Slurm's accounting.

    A requeued job has several runs, and an array has those of its tasks. A heterogeneous job's parts are one run.
    """
    options = ["--allocations", "--duplicates", "--parsable2", f"--format={_SACCT_FIELDS}"]
    instead = "give the job's hosts and times with --hosts, --since and --until"
    rows = []
    for line in _ask_slurm("sacct", job, options, instead).splitlines():
        if not (row := _SACCT_ROW.fullmatch(line)):
            raise InputError(f"sacct printed {line[:80]!r}, which is no job's record: {instead}")
        rows.append(row.groups())
    if not rows:
        raise InputError(f"Slurm's accounting has no job {job}, or hides it from you: {instead}")
    owner = max(rows, key=lambda row: int(row[2]))[1]  # Slurm uses an ID again once its numbers run out
    # A job that fails in its first seconds, before its start is stored, has only hosts and an end.
    runs = [
        Run(expand(hosts), float(start if start.isdigit() else end), float(end) if end.isdigit() else None, name, state)
        for name, user, _, start, end, state, hosts in rows
        if user == owner and (start.isdigit() or end.isdigit()) and hosts not in ("", "None assigned")
    ]
    if not runs:
        raise InputError(f"job {job} has not run: it is still waiting, or was cancelled before it began")
    return _with_parts_joined(sorted(runs, key=lambda run: run.start))


def _with_parts_joined(runs: list[Run]) -> list[Run]:
    """The parts of a heterogeneous job that run at one time talk to each other."""
    joined: list[Run] = []
    for run in runs:
        last = joined[-1] if joined else None
        if last and "+" in run.job and run.job != last.job and (last.end is None or run.start <= last.end):
            hosts = list(dict.fromkeys([*last.hosts, *run.hosts]))
            end = None if last.end is None or run.end is None else max(last.end, run.end)
            state = run.state if last.state == "COMPLETED" else last.state
            joined[-1] = Run(hosts, last.start, end, run.job.partition("+")[0], state)
        else:
            joined.append(run)
    return joined


def _ask_slurm(program: str, job: int | str, options: list[str], instead: str) -> str:
    job = str(job).strip()
    if not _JOB_ID.fullmatch(job):
        raise InputError(f"{job[:40]!r} is not a Slurm job's ID: give a number, or 1234_5 for a task of an array")
    # People set these for their own listings, and a filter among them would hide the job.
    env = {name: value for name, value in os.environ.items() if not name.startswith(f"{program.upper()}_")}
    try:
        done = subprocess.run(
            [program, "--noheader", f"--jobs={job}", *options],
            env=env | {"SLURM_TIME_FORMAT": "%s", "TZ": "UTC0"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SLURM_SECONDS,
        )
    except OSError as error:
        raise InputError(f"{program} cannot be run ({error.strerror}): {instead}") from None
    except subprocess.TimeoutExpired:
        raise InputError(f"{program} did not answer in {SLURM_SECONDS} s: {instead}") from None
    if done.returncode:
        raise InputError(f"{program} failed for job {job}: {printable(done.stderr.strip()[-200:])}")
    return done.stdout
