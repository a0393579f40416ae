"""Commands in Linux namespaces of their own, where they may mount and make networks unseen."""

import os
import subprocess

ISOLATED = ("unshare", "--map-root-user", "--mount")


def after(script):
    """A prefix for a command: it runs after the shell `script`, and alone sees what that mounts."""
    return (*ISOLATED, "sh", "-ec", f'{script}\nexec "$@"', "sh")


def output_of(*command, **variables):
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
