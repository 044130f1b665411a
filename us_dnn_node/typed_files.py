"""Reading the small files that people type or paste by hand."""

import re
from pathlib import Path
from typing import Any

import yaml

from us_dnn_node.errors import InputError

_LARGEST_TYPED_BYTES = 2**20  # Nobody types this much, so a larger file was named by mistake.
_LOOK_ALIKES = str.maketrans("\u2212\u2013\u201c\u201d\u2018\u2019", "--\"\"''", "\u200b")
"""The minus signs, curly quotes and invisible space that come with text from a web page."""


def read_typed_text(path: Path) -> str:
    """Read a small file that a person typed or pasted, with plain spaces, signs and quotes."""
    try:
        with path.open("rb") as file:
            data = file.read(_LARGEST_TYPED_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > _LARGEST_TYPED_BYTES:
        raise InputError(f"{path}: over 1 MiB, so not a file of settings")
    if b"\0" in data:
        raise InputError(f"{path}: not UTF-8 text; if it is UTF-16, save it again as UTF-8")
    text = data.decode("utf-8-sig", "replace")
    return re.sub(r"[^\S\r\n]", " ", text.translate(_LOOK_ALIKES))


def yaml_mapping(text: str) -> dict[Any, Any]:
    """Parse YAML whose top level is a mapping."""
    try:
        documents = [each for each in yaml.load_all(text, _Loader) if each is not None]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise InputError(f"{line}not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError) as error:  # The ValueError is for an impossible date.
        raise InputError(f"not valid YAML: {' '.join(str(error).split())}") from None
    if len(documents) != 1 or not isinstance(documents[0], dict):
        raise InputError("expected one block of `key: value` lines, with a space after each colon")
    return documents[0]


class _Loader(yaml.SafeLoader):
    """PyYAML alone would take the last of two equal keys, and read 064 as octal."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(
                        problem=f"{key.value} is given twice", problem_mark=key.start_mark
                    )
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_decimal(self, node: yaml.ScalarNode) -> int:
        return int(node.value) if node.value.isdecimal() else self.construct_yaml_int(node)


_Loader.add_constructor("tag:yaml.org,2002:int", _Loader.construct_decimal)
