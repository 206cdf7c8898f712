"""For gdb: prints the frames of the first thread as one line of JSON, innermost first."""
import json

import gdb


def describe(frame: gdb.Frame) -> dict:
    return {"pc": frame.pc(), "name": frame.name(), "line": frame.find_sal().line}


def frames() -> list:
    found = []
    frame = gdb.newest_frame()
    while frame:
        # gdb infers these from the DWARF. They are not on the stack.
        if frame.type() != gdb.TAILCALL_FRAME:
            found.append(describe(frame))
        frame = frame.older()
    return found


print("frames", json.dumps(frames()), flush=True)
