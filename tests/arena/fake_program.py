"""A GTP program that passes, or misbehaves as its first argument says."""

import sys
import time

fault = sys.argv[1]
if fault == "chatty":
    print("Welcome!\r\n", flush=True)
for line in sys.stdin:
    name, *arguments = line.split()
    answer = "= "
    if name == "list_commands":
        answer += "genmove\nfinal_status_list"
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
