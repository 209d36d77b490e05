"""Spells the types and signatures of rustdoc's JSON much as Rust does."""

from collections import defaultdict


def tagged(value):
    """The variant's name and content, for an enum as serde writes it."""
    return (value, None) if isinstance(value, str) else next(iter(value.items()))


def listed(before, parts, after=""):
    parts = list(parts)
    return before + ", ".join(parts) + after if parts else ""


class Signatures:
    """Leaves out what callers cannot see: argument names, private modules, the order of bounds."""

    def __init__(self, crate):
        self.paths = crate["paths"]

    def path(self, path):
        known = self.paths.get(str(path["id"]))
        name = (known["path"] if known else path["path"].split("::"))[-1]
        if known and known["crate_id"] != 0:
            name = f"{known['path'][0]}::{name}"
        return name + self.arguments(path["args"])

    def arguments(self, arguments):
        match tagged(arguments or "none"):
            case "none", _:
                return ""
            case "parenthesized", call:
                return f"({', '.join(map(self.type, call['inputs']))}){self.output(call)}"
            case "angle_bracketed", angle:
                constraints = sorted(map(self.constraint, angle["constraints"]))
                return listed("<", [*map(self.term, angle["args"]), *constraints], ">")
        raise ValueError(f"unknown arguments: {arguments}")

    def constraint(self, constraint):
        kind, bound = tagged(constraint["binding"])
        rest = f" = {self.term(bound)}" if kind == "equality" else f": {self.bounds(bound)}"
        return constraint["name"] + self.arguments(constraint["args"]) + rest

    def term(self, term):
        match tagged(term):
            case "type", inner:
                return self.type(inner)
            case "lifetime", name:
                return name
            case "const" | "constant", constant:
                return constant["expr"]
        raise ValueError(f"unknown term: {term}")

    def type(self, type_):
        match tagged(type_):
            case "resolved_path", path:
                return self.path(path)
            case "generic" | "primitive", name:
                return name
            case "tuple", parts:
                return f"({', '.join(map(self.type, parts))})"
            case "slice", element:
                return f"[{self.type(element)}]"
            case "array", array:
                return f"[{self.type(array['type'])}; {array['len']}]"
            case "borrowed_ref", to:
                lifetime = f"{to['lifetime']} " if to["lifetime"] else ""
                return f"&{lifetime}{'mut ' * to['is_mutable']}{self.type(to['type'])}"
            case "raw_pointer", to:
                return f"*{'mut' if to['is_mutable'] else 'const'} {self.type(to['type'])}"
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", dyn:
                traits = sorted(self.path(each["trait"]) for each in dyn["traits"])
                return "dyn " + " + ".join(filter(None, [*traits, dyn["lifetime"]]))
            case "function_pointer", function:
                return "fn" + self.call(function["sig"])
            case "qualified_path", path:
                arguments = self.arguments(path["args"])
                return f"{self.type(path['self_type'])}::{path['name']}{arguments}"
        raise ValueError(f"unknown type: {type_}")

    def bound(self, bound):
        match tagged(bound):
            case "trait_bound", trait:
                return "?" * (trait["modifier"] == "maybe") + self.path(trait["trait"])
            case "outlives", lifetime:
                return lifetime
            case "use", captured:
                return f"use<{', '.join(tagged(each)[1] for each in captured)}>"
        raise ValueError(f"unknown bound: {bound}")

    def bounds(self, bounds):
        return " + ".join(sorted(map(self.bound, bounds)))

    def output(self, signature):
        return f" -> {self.type(signature['output'])}" if signature["output"] else ""

    def call(self, signature):
        inputs = ("self: " * (name == "self") + self.type(of) for name, of in signature["inputs"])
        return f"({', '.join(inputs)}){self.output(signature)}"

    def generics(self, generics):
        """The parameters, and a `where` clause with every bound, wherever it was written."""
        names, bounds = [], defaultdict(set)
        for parameter in generics["params"]:
            name, (kind, detail) = parameter["name"], tagged(parameter["kind"])
            if kind == "lifetime":
                names.append(name)
                bounds[name].update(detail["outlives"])
            elif kind == "const":
                names.append(f"const {name}: {self.type(detail['type'])}")
            elif not detail["is_synthetic"]:
                default = detail["default"]
                names.append(f"{name} = {self.type(default)}" if default else name)
                bounds[name].update(map(self.bound, detail["bounds"]))
        for kind, detail in map(tagged, generics["where_predicates"]):
            if kind == "lifetime_predicate":
                bounds[detail["lifetime"]].update(detail["outlives"])
            elif kind == "eq_predicate":
                bounds[self.type(detail["lhs"])].add(f"= {self.term(detail['rhs'])}")
            else:
                bounds[self.type(detail["type"])].update(map(self.bound, detail["bounds"]))
        clauses = (f"{name}: {' + '.join(sorted(of))}" for name, of in bounds.items() if of)
        return listed("<", names, ">"), listed(" where ", sorted(clauses))
