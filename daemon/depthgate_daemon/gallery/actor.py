"""Who makes a change, and by which way in. The event log records both."""

import os
import pwd
from typing import Literal, NamedTuple

Way = Literal["console", "api", "command line", "python", "daemon"]


class Actor(NamedTuple):
    by: str
    """An operator's name, or an account on this machine."""
    via: Way


DAEMON = Actor("depthgate", "daemon")


def local_user(via: Way) -> Actor:
    """This process's account or, under sudo, that of whoever ran it."""
    try:
        account = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        account = f"uid {os.getuid()}"
    caller = os.environ.get("SUDO_USER", account)
    return Actor(account if caller == account else f"{caller} as {account}", via)
