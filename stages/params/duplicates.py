"""Find repeated keys in YAML. ruamel.yaml keeps the last one without an error in a mapping that has `<<:`."""

from collections.abc import Iterator

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode


def find_duplicate_keys(content: bytes) -> list[str]:
    """Return one message per repeated key. A key that overrides a merged one is not a repetition."""
    visited: set[int] = set()  # An alias is its anchor's node, which is reported once.

    def visit_node(node: Node, prefix: str) -> Iterator[str]:
        if id(node) in visited:
            return
        visited.add(id(node))
        if isinstance(node, SequenceNode):
            for index, item in enumerate(node.value):
                yield from visit_node(item, f"{prefix}{index}.")
        elif isinstance(node, MappingNode):
            first_lines: dict[str, int] = {}
            for key, value in node.value:
                name, line = f"{prefix}{key.value}", key.start_mark.line + 1
                if name in first_lines:
                    yield f"{name}: duplicate key on lines {first_lines[name]} and {line}; merge the values into one"
                first_lines.setdefault(name, line)
                yield from visit_node(value, f"{name}.")

    return list(visit_node(YAML(typ="safe").compose(content), ""))
