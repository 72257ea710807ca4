"""A stand-in for an interpreter, which forks one that has already imported PyTorch.

Importing takes most of the time of a short command, and the tests start hundreds. So a script from
`write_stand_in` hands its arguments, streams and process group to `keep_templates`, which has one
template process for each interpreter and environment. The template forks, and its child runs the
script. A worker's template has also imported the compiler; that of any other script, only `torch`.

Two things differ from a real start. The child is no descendant of the stand-in, so stridefuzz does
not count its CPU time. And Inductor has copied its decompositions before a patch can replace one.
A test of processes, or of the order of imports, takes the fixture `cold_start`. With
`pytest --cold`, all do.
"""

import contextlib
import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys

ADDRESS = "STRIDEFUZZ_TEST_TEMPLATES"
# No template is made for another value of these. Each child is given its own.
PER_PROCESS = ("TMPDIR", "TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "XDG_STATE_HOME")
PER_PROCESS += ("PYTEST_CURRENT_TEST", "PYTEST_XDIST_WORKER", "PWD", "OLDPWD", "SHLVL", "_")
MOST_TEMPLATES = 8  # Each holds about 400 MB.
MOST_BYTES = 1 << 18


def write_stand_in(path, python, patch=""):
    """`patch` is a folder whose sitecustomize.py runs before the script."""
    import shlex

    words = shlex.join([python, "-IS", __file__, "stand-in", python, str(patch)])
    path.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    path.chmod(0o755)
    return path


def stand_in(python, patch, *argv):
    if argv[1:2] == ("catalogue",):  # It mostly imports nothing, and no patch is meant for it.
        os.execve(python, [python, *argv], os.environ)
    if ADDRESS not in os.environ or argv[0].startswith("-"):
        variables = {**os.environ, "PYTHONPATH": patch} if patch else os.environ
        os.execve(python, [python, *argv], variables)
    request = {
        "python": python,
        "patch": patch,
        "argv": argv,
        "variables": dict(os.environ),
        "folder": os.getcwd(),
        "group": os.getpgrp(),
    }
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as connection:
        connection.connect(os.environ[ADDRESS])
        socket.send_fds(connection, [json.dumps(request).encode()], [0, 1, 2])
        answer = connection.recv(16)
    if not answer:
        print("the template of warm_python.py has died", file=sys.stderr)
    code = int(answer or os.EX_SOFTWARE)  # With 1, a repro would say that its bug is there.
    if code < 0:
        with contextlib.suppress(OSError):  # SIGKILL has no other action.
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    sys.exit(code)


def keep_templates(listener):
    """Passes each stand-in on to its template. A template ends once its socket is closed."""
    import subprocess

    own = {name: os.environ[name] for name in PER_PROCESS if name in os.environ}
    templates = {}  # The one that was used last comes last.
    while True:
        with listener.accept()[0] as connection:
            message, streams, _, _ = socket.recv_fds(connection, MOST_BYTES, 3)
            if not message:  # It was killed.
                continue
            request = json.loads(message)
            worker = request["argv"][:3] if request["argv"][1:2] == ["worker"] else []
            shared = {x: y for x, y in request["variables"].items() if x not in PER_PROCESS}
            key = json.dumps([request["python"], worker, shared], sort_keys=True)
            process, ours = templates.pop(key, (None, None))
            if not process or process.poll() is not None:
                ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                command = [request["python"], __file__, "template", *worker]
                with theirs:
                    process = subprocess.Popen(command, stdin=theirs, env={**shared, **own})
            templates[key] = process, ours
            with contextlib.suppress(OSError):  # The stand-in says that its template has died.
                socket.send_fds(ours, [message], [*streams, connection.fileno()])
            for stream in streams:
                os.close(stream)
        if len(templates) > MOST_TEMPLATES:
            templates.pop(next(iter(templates)))[1].close()


def run_as_main(argv):
    sys.argv = list(argv)
    sys.path[0] = os.path.dirname(os.path.realpath(argv[0]))
    runpy.run_path(argv[0], run_name="__main__")


def import_as_worker(argv):
    # The launcher sets variables that PyTorch reads as it is imported, so it runs up to there.
    sys.modules["torch"] = None
    with contextlib.suppress(ImportError):
        run_as_main(argv)
    for name in [x for x in sys.modules if x.partition(".")[0] in ("torch", "stridefuzz")]:
        del sys.modules[name]
    importlib.import_module("torch._dynamo")
    importlib.import_module("sympy.tensor.tensor")  # SymPy puts it off until its first sum.
    # Importing Inductor may start a GPU, after which a process cannot fork.
    has_gpu = os.path.exists("/dev/nvidiactl") or "cuda-mock" in os.getenv("LD_LIBRARY_PATH", "")
    if argv[2] == "cpu" or not has_gpu:
        importlib.import_module("torch._inductor.compile_fx")


def fork_for_each_request():
    """Returns only in a child, with its request and its streams."""
    keeper = socket.socket(fileno=os.dup(0))
    wakes, woken = socket.socketpair()
    wakes.setblocking(False)
    signal.set_wakeup_fd(wakes.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    stand_ins = {}  # By a child's pid, the connection to its stand-in, or None once that has gone.
    while keeper or stand_ins:
        ready = select.select([x for x in (woken, keeper, *stand_ins.values()) if x], [], [])[0]
        if woken in ready:
            woken.recv(4096)
        for pid, connection in list(stand_ins.items()):
            has_ended, status = os.waitpid(pid, os.WNOHANG)
            if has_ended:
                del stand_ins[pid]
                if connection:
                    with connection, contextlib.suppress(OSError):
                        connection.send(str(os.waitstatus_to_exitcode(status)).encode())
            elif connection in ready:
                os.kill(pid, signal.SIGTERM)
                stand_ins[pid] = connection.close()
        if keeper not in ready:
            continue
        message, files, _, _ = socket.recv_fds(keeper, MOST_BYTES, 4)
        if not message:
            keeper = None
            continue
        streams, connection = files[:3], socket.socket(fileno=files[3])
        pid = os.fork()
        if pid == 0:
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            for each in filter(None, (keeper, wakes, woken, connection, *stand_ins.values())):
                each.close()
            return json.loads(message), streams
        stand_ins[pid] = connection
        for stream in streams:
            os.close(stream)
    os._exit(0)


def exit_code_of(argv):
    try:
        run_as_main(argv)
    except SystemExit as stop:
        if isinstance(stop.code, int) or stop.code is None:
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except Exception:
        sys.excepthook(*sys.exc_info())
        return 1
    return 0


def template(*worker):
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    gc.disable()
    if worker:
        import_as_worker(worker)
    import tempfile

    import torch

    gc.freeze()
    request, streams = fork_for_each_request()

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.setpgid(0, request["group"])
    os.chdir(request["folder"])
    for name in PER_PROCESS:
        os.environ.pop(name, None)
    os.environ.update({x: y for x, y in request["variables"].items() if x in PER_PROCESS})
    tempfile.tempdir = None
    torch.default_generator.seed()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    gc.enable()
    if request["patch"]:
        sys.path.insert(1, request["patch"])
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")
    code = exit_code_of(request["argv"])
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(code)  # Taking PyTorch's modules apart would cost most of a second.


if __name__ == "__main__":
    {"stand-in": stand_in, "template": template}[sys.argv[1]](*sys.argv[2:])
