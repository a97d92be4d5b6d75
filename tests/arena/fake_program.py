"""A GTP program that passes, or misbehaves as its first argument says."""

import sys
import time

fault, *more = sys.argv[1:]
script, log = [], None
if fault in ("script", "told"):  # It plays the moves given, and writes down what it hears.
    log, script = open(more[0], "a", buffering=1), more[1:]  # noqa: SIM115
if fault == "chatty":
    print("Welcome!\r\n", flush=True)
for line in sys.stdin:
    name, *arguments = line.split()
    answer = "= "
    if log:
        log.write(line)
    if name == "list_commands":
        answer += "genmove\nfinal_status_list" + "\nkata-set-rules" * (fault == "told")
    elif name == "play" and f"not-{arguments[1]}" in script:
        script.remove(f"not-{arguments[1]}")
        answer = "? illegal move"
    elif name == "genmove" and script:
        answer += script.pop(0)
    elif name == "boardsize" and fault == "small":
        answer = "? unacceptable size"
    elif name == "genmove":
        if fault == "crash":
            sys.exit("out of cheese")
        if fault == "timeout":
            time.sleep(600)
        if fault == "protocol":
            print("=", "x" * (1 << 21), flush=True)
        answers = {
            "illegal": "= C3",
            "nonsense": "= tengen",
            "refusal": "? no",
            "resign": "= resign",
        }
        answer = answers.get(fault, "= PASS")
    print(answer, end="\r\n\r\n" if fault == "chatty" else "\n\n", flush=True)
