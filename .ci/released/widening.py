"""What a line of today's API offers to a program that knows only the standard lifecycle.

An item may be widened to any machine, in two ways that no such program can notice: a struct gains
a last parameter `S = State`, or an impl for `J: Standard` becomes one for `J: Lifecycle`.
"""

import re


def narrowed(today):
    """The lines that `today` implies, with `State` put in for the machine's states."""
    structs = (re.fullmatch(r"struct (?:\w+::)*(\w+)<(?:.*, )?S = State>", line) for line in today)
    widened = "|".join(sorted({found[1] for found in structs if found}))
    traits = (re.fullmatch(r"impl (\S+) for State", line) for line in today)
    of_state = "|".join(re.escape(found[1]) for found in traits if found)

    def without_defaults(line):
        line = re.sub(rf"\b({widened})<State>", r"\1", line)
        return re.sub(rf"\b({widened})<(\w+), State>", r"\1<\2>", line)

    for line in today:
        header = line.partition(" {")[0]
        if line.startswith("struct "):
            yield line.replace("<S = State>", "").replace(", S = State>", ">")
        elif re.search(r"\bJ: Lifecycle(,|$)", header):
            line = line.replace("J: Lifecycle", "J: Standard", 1)
            yield without_defaults(line.replace("J::State", "State"))
        elif re.search(rf"\b({widened})<(\w+, )?S>", header):
            # A bound that `State` does not meet stays, and so the line matches none of the release.
            line = re.sub(rf" where S: ({of_state})(?= \{{| \}}|$)", "", line)
            line = re.sub(r"^impl<S>", "impl", re.sub(r"^(impl<\w+), S>", r"\1>", line))
            yield without_defaults(re.sub(r"\bS\b", "State", line))
