import random

import pytest

from kernlint.analyzer.cpp.directives import lex
from kernlint.analyzer.cpp.lexer import scan
from kernlint.analyzer.cpp.skimming import owner_of, skim
from kernlint.analyzer.cpp.tokens import Tokens


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a/* b */c// d\ne", ["a", "c", "e"]),
        ("a // b \\\n c \\ \r\n d\ne", ["a", "e"]),
        ("a /* never closed", ["a"]),
        ('f("// \\" /*", x)', ["f", "(", '"// \\" /*"', ",", "x", ")"]),
        ('R"x(a)" // \n)x" b', ["R", '"x(a)" // \n)x"', "b"]),
        ('PRIxPTR"(" /* c */ ")"', ["PRIxPTR", '"("', '")"']),
        ("'\"' /* c */ '\\''", ["'\"'", "'\\''"]),
        ("u8'\"' /* c */ case'\"':", ["u8", "'\"'", "case", "'\"'", ":"]),
        ("1'0/*'*/+0xF'F'F", ["1'0", "+", "0xF'F'F"]),
        ("1.5e-3f-.5", ["1.5e-3f", "-", ".5"]),
        (
            "f<a<b>><<<1>>>(p->q)",
            ["f", "<", "a", "<", "b", ">", ">", "<<<", "1", ">", ">", ">", "(", "p", "->", "q", ")"],
        ),
        ("\ufeff#define A \\\n b##c", ["#", "define", "A", "b", "##", "c"]),
        ("", []),
    ],
)
def test_tokens_and_the_scan_agree_on_what_is_code(text, expected):
    data = text.encode()
    tokens = Tokens(data)
    assert list(tokens) == expected
    outside = bytearray(data.replace(b"\xef\xbb\xbf", b"   "))
    for start, end in [*scan(data).comments, *((tokens.start(i), tokens.end(i)) for i in range(len(tokens)))]:
        assert outside[start:end].strip(), "a comment overlaps a token"
        outside[start:end] = b" " * (end - start)
    assert not outside.replace(b"\\", b"").strip()


def test_any_bytes_give_tokens_at_their_offsets():
    chance = random.Random(1)
    pieces = [*b'/* */ // " \' \\ R"( )" # 1 e + a . < > ( }'.split(), b" ", b"\n", b"\r", b"\xd6\xd0", b"\x85"]
    for _ in range(2000):
        data = b"".join(chance.choices(pieces, k=chance.randint(1, 20)))
        tokens = Tokens(data)
        assert [data[tokens.start(i) : tokens.end(i)].decode("latin-1") for i in range(len(tokens))] == list(tokens)
        assert len(scan(data).code) == len(data)


def test_a_directive_runs_through_comments_and_continuations():
    lexed = lex(b'/* c */ #define A 1 /* x \\\n y */ + \\\n 2\nint a = b # c;\nR"(\n#define B\n)"\n// #define C\n')
    assert {name: macros[0].body.split() for name, macros in lexed.macros.items()} == {"A": [b"1", b"+", b"2"]}
    assert lexed.code.split() == b'int a = b # c; ""'.split()


def test_arguments_are_split_outside_brackets_and_literals():
    tokens = Tokens(b'F(a /* , */ + g(1, 2), "),", {3, 4}) F() F(unclosed')
    spelled = [[tokens.spelling(each) for each in call.arguments] for call in tokens.invocations("F")]
    assert spelled == [["a + g(1, 2)", '"),"', "{3, 4}"], []]


def test_template_brackets_pair_up_in_both_directions():
    tokens = Tokens(b"f<a<b>, (c > d)>(x); if (i < n) y > z;")
    closer = tokens.find("x")[0] - 2
    assert (tokens.template_partner(1), tokens.template_partner(closer)) == (closer, 1)
    assert tokens.template_partner(tokens.find("i")[0] + 1) is None


def test_skimming_finds_functions_behind_macros_templates_and_initialisers():
    tokens = Tokens("""
        namespace a::b { extern "C" {
        DECLARE(x)
        template <class T = int> __aicore__ LAUNCH_BOUND(8) void Kernel(T t) noexcept(true) { if (t) { Inner(); } }
        } }
        struct alignas(8) Box : Base<int> { void Inside() {} };
        template <class T> Box<T>::Box(int n) : size(n), data{} {}
        Box::~Box() = default;
        int Declared(int);
        int value = Called(1);
    """)
    named = [(each.function.name, each.has_body) for each in skim(tokens) if each.function]
    assert [(owner_of(tokens, name), tokens[name], has_body) for name, has_body in named] == [
        ("", "Kernel", True),
        ("Box", "Box", True),
        ("Box", "Box", False),
        ("", "Declared", False),
    ]
