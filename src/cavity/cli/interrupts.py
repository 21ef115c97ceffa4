"""Ctrl-C, even during one long call to a kernel or to LAPACK, which Python cannot interrupt."""

import os
import signal
import socket
import sys
import threading
import time

# For the usual way out, which removes drafts and stops workers. Neither exists during such a call.
_GRACE_SECONDS = 2.0
_SHOW_CURSOR = b"\x1b[?25h\n"


def exit_soon_after_interrupt() -> None:
    listening, ringing = socket.socketpair()
    ringing.setblocking(False)
    signal.set_wakeup_fd(ringing.detach())

    def watch() -> None:
        while listening.recv(1)[0] != signal.SIGINT:
            pass
        time.sleep(_GRACE_SECONDS)
        if sys.stderr.isatty():
            os.write(sys.stderr.fileno(), _SHOW_CURSOR)
        os._exit(128 + signal.SIGINT)

    threading.Thread(target=watch, daemon=True).start()
