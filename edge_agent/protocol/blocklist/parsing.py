"""tree-sitter-bash, with its limits and its gaps."""

import re

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from edge_agent.protocol.blocklist.scope import UNKNOWN, Blocked

MAX_SCRIPT_CHARS = 32_768
# The parser's time grows with the square of each of these.
MAX_SIGNS = {"|": 1000, "(": 1000, ")": 1000, "<<": 100}
_SHORT_BYTES, _MAX_READS = 2048, 30_000

_BASH = Language(tree_sitter_bash.language())
# Valid shell that the grammar lacks, each with a form that it has and that runs the same commands.
_REWRITES = (
    (r"\b(for \w{1,40})[ \t]{1,9}do\b", r"\1; do"),
    (r"<>", ">>"),
    (r"((?:\A|[\n;&|(])[ \t]{0,40})(?=\{[^\s{}]{1,200}\})", r"\1''"),
    (r"(?<![\\$])\$(?=[|;&)`\\/.,:<>])", r"\\$"),
    (r"\\\Z", ""),
    (r"\$\{#?\w{1,40}(?::[^-=?+]|[#%/^,]|:?\+)(?:[^{}`$\n]|\$\w|\$\{\w{1,40}\}|\$(?=\(\()){0,200}\}", UNKNOWN),
    (r"(?<![^\s;&|(!])\[ (?=[^\n]{0,200} \])", "test "),
    (r"([)}])[ \t]{1,9}(fi|done|then|do|else|esac)\b", r"\1; \2"),
    (r"(?<=[\s/])[!@+?*]\(([\w.*|/-]{1,200})\)", "*"),
    (r"((?:\A|[\n;&|])[ \t]{0,40}(?:\w{1,40}=\S{0,200} {1,9}){1,9})(?=\d?>)", r"\1: "),
    (r"""((?: \d?>[>&]? ?[^\s;|&<]{1,200}){1,4})( <<< ?(?:"[^"]{0,2000}"|'[^']{0,2000}'|[^\s;|&]{1,200}))""", r"\2\1"),
    (r"""((?<!<)<<-? ?['"]?\w{1,40}['"]?(?: \d?>[>&]? ?[^\s;|&]{1,200}){0,4}) ?(?:;|&(?![&>]))(?= ?\n)""", r"\1"),
    (r"""((?<!<)<<-? ?['"]?\w{1,40}['"]?(?: \d?>[>&]? ?[^\s;|&]{1,200}){0,4}) ?(?:;|&(?![&>]))""", r"\1 &&"),
)
_HEREDOC = re.compile(r"""(?<!<)<<-? ?\\?['"]?(\w{1,40})""")


def parse(text: str, *, inner: bool) -> Node:
    """`inner` is for text that the script itself gives to a shell."""
    if len(text) > MAX_SCRIPT_CHARS:
        raise Blocked("too_complex", f"the limit is {MAX_SCRIPT_CHARS:,} characters")
    for sign, limit in MAX_SIGNS.items():
        if text.count(sign) > limit:
            raise Blocked("too_complex", f"the limit is {limit:,} of `{sign}`")
    root = _parse(text)
    if not root.has_error:
        return root
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text)
    # The shell ends a here-document at the end of the text if it must.
    for end in _HEREDOC.findall(text)[-1:]:
        if not re.search(rf"^\t*{end}$", text, re.MULTILINE):
            text += f"\n{end}"
    rewritten = _parse(text)
    # Text with gaps in it can't be blamed for its syntax, so the parts that could be read are checked.
    if not rewritten.has_error or (inner and UNKNOWN in text):
        return rewritten
    while faulty := next((child for child in root.children if child.has_error), None):
        root = faulty
    raise Blocked("unparsable", f"see line {root.start_point[0] + 1}, and check its quotes and brackets")


def _parse(text: str) -> Node:
    source = text.replace("\0", "").encode(errors="replace") + b"\n"
    if len(source) > _SHORT_BYTES:
        _refuse_garbage(source)
    return Parser(_BASH).parse(source).root_node


def _refuse_garbage(source: bytes) -> None:
    """After a syntax error the lexer may read all the rest again. This trial ends the input when that goes on."""
    reads = 0

    def read(offset: int, _: object) -> bytes:
        nonlocal reads
        reads += 1
        return source[offset : offset + 256] if reads <= _MAX_READS else b""

    Parser(_BASH).parse(read)
    if reads > _MAX_READS:
        raise Blocked("unparsable", "it has too many syntax errors, or a here-document with a vast line")
