"""Turns a crate's rustdoc JSON into lines, each a fact that a program may rely on."""

from signatures import Signatures, tagged

# Stable Rust cannot name these.
UNSTABLE_TRAITS = {"core::Freeze", "core::UnsafeUnpin", "core::TrivialClone"}


def is_exhaustive(item):
    return "non_exhaustive" not in item["attrs"]


class Listing:
    """Walks a crate from its root, so that each item appears under every path that reaches it."""

    def __init__(self, crate):
        self.index = crate["index"]
        self.spell = Signatures(crate)
        self.lines = set(self.module(self.index[str(crate["root"])], ""))

    def items(self, ids):
        return [self.index[str(id)] for id in ids if str(id) in self.index]

    def module(self, module, prefix):
        for item in self.items(module["inner"]["module"]["items"]):
            use = item["inner"].get("use")
            if use is None:
                yield from self.item(item, prefix + item["name"])
            elif not (targets := self.items([use["id"]])):
                yield f"use {prefix}{use['name']}"
            elif use["is_glob"]:
                yield from self.module(targets[0], prefix)
            else:
                yield from self.item(targets[0], prefix + use["name"])

    def item(self, item, path):
        kind, inner = tagged(item["inner"])
        if kind == "module":
            yield f"mod {path}"
            yield from self.module(item, f"{path}::")
        elif kind == "proc_macro":
            yield f"{inner['kind']} macro {path}"
            yield from (f"attribute {helper} of {path}" for helper in inner["helpers"])
        elif kind == "macro":
            yield f"macro {path}"
        elif kind == "extern_crate":
            yield f"use {path}"
        elif kind in ("struct", "enum", "trait"):
            parameters, bounds = self.spell.generics(inner["generics"])
            yield f"{kind} {path}{parameters}{bounds}"
            yield from getattr(self, kind)(item, inner, path)
            for impl in self.items(inner.get("impls", inner.get("implementations"))):
                yield from self.impl(impl["inner"]["impl"])
        else:
            yield from self.member(item, path)

    def member(self, item, path):
        """A function, constant or type alias, alone or inside a trait or an impl."""
        match tagged(item["inner"]):
            case "function", function:
                header = function["header"]
                parameters, bounds = self.spell.generics(function["generics"])
                keywords = "async " * header["is_async"] + "unsafe " * header["is_unsafe"]
                yield f"{keywords}fn {path}{parameters}{self.spell.call(function['sig'])}{bounds}"
                if header["is_const"]:
                    yield f"const fn {path}"
            case ("constant" | "assoc_const" | "static") as kind, value:
                keyword = "static" if kind == "static" else "const"
                yield f"{keyword} {path}: {self.spell.type(value['type'])}"
            case "type_alias" | "assoc_type", alias:
                parameters, bounds = self.spell.generics(alias["generics"])
                limits = f": {self.spell.bounds(alias['bounds'])}" if alias.get("bounds") else ""
                value = f" = {self.spell.type(alias['type'])}" if alias["type"] else ""
                yield f"type {path}{parameters}{limits}{value}{bounds}"
            case kind, _:
                raise ValueError(f"{path} is of an unknown kind: {kind}")

    def struct(self, item, inner, path):
        """The fields of a struct or a variant, and whether a pattern can name them all."""
        shape, content = tagged(inner["kind"])
        named = isinstance(content, dict)
        ids = content["fields"] if named else content or []
        fields = self.items(ids)
        for field in fields:
            yield f"field {path}.{field['name']}: {self.spell.type(field['inner']['struct_field'])}"
        has_private = content["has_stripped_fields"] if named else None in ids
        if is_exhaustive(item) and not has_private:
            names = ", ".join(sorted(field["name"] for field in fields))
            body = f" {{ {names} }}" if named else f"({names})" if shape == "tuple" else ""
            yield f"exhaustive {path}{body}"

    def enum(self, item, inner, path):
        variants = self.items(inner["variants"])
        if is_exhaustive(item) and not inner["has_stripped_variants"]:
            yield f"exhaustive {path} {{ {' | '.join(sorted(each['name'] for each in variants))} }}"
        can_be_cast = all(each["inner"]["variant"]["kind"] == "plain" for each in variants)
        number = -1
        for variant in variants:
            name, detail = f"{path}::{variant['name']}", variant["inner"]["variant"]
            number = int(detail["discriminant"]["value"]) if detail["discriminant"] else number + 1
            yield f"variant {name}" + f" = {number}" * can_be_cast
            yield from self.struct(variant, detail, name)

    def trait(self, _item, inner, path):
        yield f"supertraits of {path}: {self.spell.bounds(inner['bounds']) or 'none'}"
        if inner["is_dyn_compatible"]:
            yield f"dyn {path}"
        for member in self.items(inner["items"]):
            name, (kind, detail) = f"{path}::{member['name']}", tagged(member["inner"])
            default = {"function": "has_body", "assoc_const": "value", "assoc_type": "type"}[kind]
            yield f"{'provided' if detail[default] else 'required'} {name}"
            yield from self.member(member, name)

    def impl(self, impl):
        trait = impl["trait"] and self.spell.path(impl["trait"])
        if impl["blanket_impl"] or impl["is_negative"] or trait in UNSTABLE_TRAITS:
            return
        parameters, bounds = self.spell.generics(impl["generics"])
        subject = f"{trait} for " * bool(trait) + self.spell.type(impl["for"])
        header = f"impl{parameters} {subject}{bounds}"
        if trait:
            yield header
        for member in self.items(impl["items"]):
            if not trait or "assoc_type" in member["inner"]:
                yield from (f"{header} {{ {it} }}" for it in self.member(member, member["name"]))
