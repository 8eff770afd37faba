"""The table of each language that is read from its syntax tree. `grammar` says what the entries mean.

What counts as a branch follows lizard, so that the figures can be compared with published ones.
"""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

from tree_sitter import Node

from repomine.code.functions.grammar import (
    Form,
    Grammar,
    always,
    called,
    first_part,
    kinds,
    last_name,
    never,
    only_part,
    overwriting,
    part,
    spelled,
    text_of,
)

_NAME = text_of("name")
_AS_IN_C = kinds("'if' 'for' 'while' 'catch' 'case' '&&' '||'")
_BRACES = kinds("{ }")


def _one_if(field: str) -> Callable[[Node], int]:
    return lambda node: 1 if node.child_by_field_name(field) else 0


def _call_with_title(callee: Node | None, arguments: Node | None) -> str:
    """`map()`, or `it("adds")` for a call whose first argument is a string."""
    name = last_name(callee)
    if not name:
        return ""
    first = first_part(arguments) if arguments else None
    title = spelled(first) if first and "string" in first.type else ""
    # A formatter may change the quotes.
    return f'{name}("{title[1:-1]}")' if title else f"{name}()"


def _call(node: Node) -> str:
    callee = node.child_by_field_name("function") or node.child_by_field_name("constructor")
    return _call_with_title(callee, node.child_by_field_name("arguments"))


def _key(node: Node) -> str:
    return spelled(node.child_by_field_name("key")).strip("'\"")


def _script_method(node: Node) -> str:
    accessor = [child.type for child in node.children if child.type in ("get", "set")]
    return " ".join([*accessor, _NAME(node)])


def _script_export(node: Node) -> Node | None:
    return node.child_by_field_name("declaration") or node.child_by_field_name("value")


_JAVASCRIPT = Grammar(
    package="javascript",
    functions={
        "function_declaration": Form(),
        "function_expression": Form(),
        "generator_function": Form(),
        "generator_function_declaration": Form(),
        "arrow_function": Form(),
        "method_definition": Form(_script_method),
    },
    parameter_lists=kinds("formal_parameters"),
    parameters=kinds(
        "identifier assignment_pattern rest_pattern object_pattern array_pattern "
        "required_parameter optional_parameter"
    ),
    lone_parameters=kinds("identifier"),
    # A default value is a branch too.
    branches=_AS_IN_C
    | kinds("'??' '??=' '||=' '&&=' ternary_expression assignment_pattern object_assignment_pattern"),
    branches_if=dict.fromkeys(kinds("required_parameter optional_parameter"), _one_if("value")),
    strings=kinds("string template_string regex"),
    interpolations=kinds("template_substitution"),
    prose=kinds("jsx_text"),
    comments=kinds("comment html_comment"),
    blocks=kinds("statement_block switch_body"),
    calls={"call_expression": part("function"), "new_expression": part("constructor")},
    landmarks=_BRACES | kinds("function =>"),
    attributes=kinds("decorator"),
    siblings_join_in=kinds("class_body"),
    wrappers={
        "export_statement": _script_export,
        "lexical_declaration": only_part,
        "variable_declaration": only_part,
        "variable_declarator": part("value"),
        "field_definition": part("value"),
        "public_field_definition": part("value"),
        "pair": part("value"),
        "assignment_expression": part("right"),
    },
    classes=dict.fromkeys(kinds("class class_declaration abstract_class_declaration"), _NAME),
    holders={
        "export_statement": lambda node: "default" if node.child_by_field_name("value") else "",
        "variable_declarator": lambda node: _NAME(node) if _NAME(node)[:1] not in "[{" else "",
        "field_definition": text_of("property"),
        "public_field_definition": _NAME,
        "pair": _key,
        "assignment_expression": text_of("left"),
        "assignment_pattern": text_of("left"),
        "object_assignment_pattern": text_of("left"),
        "jsx_attribute": text_of("property_identifier"),
    },
    takers={"call_expression": _call, "new_expression": _call, "return_statement": called("return")},
)
_TYPESCRIPT = replace(_JAVASCRIPT, package="typescript", loader="language_typescript")
_TSX = replace(_TYPESCRIPT, loader="language_tsx")
_END_SIGNATURES = overwriting(rb"(?<=[\w>\])}\r]\n)[ \t](?=[ \t]*+<)", b";")
"""In an interface, the grammar needs a semicolon before a signature that starts with `<T>`."""


def _is_docstring(statement: Node) -> bool:
    string = statement.child(0)
    if string is None or string.type != "string" or statement.child_count > 1:
        return False
    return all(child.type != "interpolation" for child in string.children)


_MANY_COMMENTS = re.compile(rb"(?:\n(?:[ \t\r]*+\n){0,3}+[ \t]*+#[^\n]*+){40,}+")


def _with_comments_joined(data: bytes) -> bytes:
    """At each comment, the grammar looks ahead over all that follow it. So a long run is made one line."""
    if data.count(b"#") < 1000:
        return data
    return _MANY_COMMENTS.sub(lambda run: b"\n" + run[0][1:].replace(b"\n", b" "), data)


_PYTHON = Grammar(
    package="python",
    functions={"function_definition": Form()},
    parameter_lists=kinds("parameters"),
    parameters=kinds(
        "identifier typed_parameter default_parameter typed_default_parameter list_splat_pattern "
        "dictionary_splat_pattern tuple_pattern"
    ),
    branches=kinds("'if' 'elif' 'for' 'while' 'except' 'finally' 'and' 'or' case_clause"),
    strings=kinds("string"),
    interpolations=kinds("interpolation"),
    comments=kinds("comment line_continuation"),
    docstrings={"expression_statement": _is_docstring},
    blocks=kinds("block"),
    indented_blocks=kinds("block"),
    calls={"call": part("function")},
    landmarks=kinds("def class"),
    attributes=kinds("decorator"),
    wrappers={"decorated_definition": part("definition")},
    classes={"class_definition": _NAME},
    outer_in_name=True,
    rewrite=_with_comments_joined,
)

_JAVA = Grammar(
    package="java",
    functions=dict.fromkeys(
        kinds("method_declaration constructor_declaration compact_constructor_declaration"), Form()
    ),
    parameter_lists=kinds("formal_parameters"),
    parameters=kinds("formal_parameter spread_parameter"),
    branches=_AS_IN_C | kinds("ternary_expression"),
    strings=kinds("string_literal character_literal"),
    comments=kinds("line_comment block_comment"),
    blocks=kinds("block constructor_body switch_block"),
    calls={"method_invocation": part("name"), "object_creation_expression": part("type")},
    landmarks=_BRACES,
    attributes=kinds("annotation marker_annotation"),
    classes={
        **dict.fromkeys(kinds("class_declaration interface_declaration record_declaration"), _NAME),
        **dict.fromkeys(kinds("enum_declaration enum_constant annotation_type_declaration"), _NAME),
        "object_creation_expression": lambda node: (
            last_name(node.child_by_field_name("type")) if part("class_body")(node) else ""
        ),
    },
    class_in_name=True,
)


def _go_value(node: Node) -> Node | None:
    values = node.child_by_field_name("right") or node.child_by_field_name("value")
    return only_part(values) if values else None


def _go_receiver(method: Node) -> str:
    return last_name(part("receiver", "parameter_declaration", "type")(method))


_GO = Grammar(
    package="go",
    functions=dict.fromkeys(kinds("function_declaration method_declaration func_literal"), Form()),
    parameter_lists=kinds("parameter_list"),
    parameters=kinds("parameter_declaration variadic_parameter_declaration"),
    branches=kinds("'if' 'for' 'case' '&&' '||'"),
    strings=kinds("interpreted_string_literal raw_string_literal rune_literal"),
    blocks=kinds("statement_list"),
    calls={"call_expression": part("function")},
    landmarks=_BRACES | kinds("func"),
    wrappers=dict.fromkeys(
        kinds("short_var_declaration assignment_statement var_spec keyed_element"), _go_value
    ),
    classes={"method_declaration": _go_receiver},
    holders={
        "var_spec": _NAME,
        "short_var_declaration": text_of("left", "identifier"),
        "assignment_statement": lambda node: spelled(first_part(node.named_children[0])),
        "keyed_element": _key,
    },
    takers={
        "call_expression": _call,
        "return_statement": called("return"),
        "defer_statement": called("defer"),
        "go_statement": called("go"),
    },
)


def _is_ruby_example(call: Node) -> bool:
    """Whether it is a test such as `it "adds" do ... end`."""
    if call.child_by_field_name("block") is None or call.child_by_field_name("receiver"):
        return False
    return spelled(call.child_by_field_name("method")) == "it"


_RUBY = Grammar(
    package="ruby",
    functions={
        "method": Form(counts=always),
        "singleton_method": Form(lambda node: f"{text_of('object')(node)}.{_NAME(node)}", always),
        "call": Form(
            lambda node: _call_with_title(part("method")(node), part("arguments")(node)), _is_ruby_example
        ),
    },
    parameter_lists=kinds("method_parameters"),
    parameters=kinds(
        "identifier optional_parameter splat_parameter keyword_parameter hash_splat_parameter "
        "block_parameter destructured_parameter forward_parameter"
    ),
    branches=kinds(
        "'if' 'elsif' 'unless' 'until' 'for' 'while' 'rescue' 'ensure' 'when' 'and' 'or' '&&' '||' "
        "'||=' '&&=' conditional in_clause"
    ),
    strings=kinds("string heredoc_body regex subshell delimited_symbol bare_string bare_symbol"),
    interpolations=kinds("interpolation"),
    blocks=kinds("body_statement block_body then else do"),
    calls={"call": part("method")},
    landmarks=kinds("def end do class module"),
    trailers=kinds("heredoc_body"),
    siblings_join_in=kinds("program body_statement"),
    classes={"class": _NAME, "module": _NAME},
)


def _rust_macro_with_functions(macro: Node) -> Node | None:
    brackets = part("token_tree")(macro)
    return brackets if brackets and b"fn " in (brackets.text or b"") else None


def _rust_branches_in_macro(brackets: Node) -> int:
    """A macro's arguments are only tokens. Where no value comes before it, `||` opens a closure."""
    branches = 0
    for before, token in pairwise(child.type for child in brackets.children):
        if token in ("for", "?"):
            branches += 1
        elif token == "||" and before in ("(", "[", "{", ",", "=", "=>"):
            branches -= 1
    return branches


_RUST = Grammar(
    package="rust",
    functions={"function_item": Form()},
    parameter_lists=kinds("parameters"),
    parameters=kinds("parameter self_parameter variadic_parameter"),
    branches=kinds("'if' 'while' 'loop' '&&' '||' for_expression try_expression match_arm"),
    branches_if={
        "match_block": lambda block: -1 if part("match_arm")(block) else 0,
        "let_declaration": _one_if("alternative"),
        "token_tree": _rust_branches_in_macro,
    },
    strings=kinds("string_literal raw_string_literal char_literal"),
    comments=kinds("line_comment block_comment"),
    blocks=kinds("block match_block"),
    calls={"call_expression": part("function"), "macro_invocation": part("macro")},
    landmarks=_BRACES | kinds("fn"),
    attributes=kinds("attribute_item"),
    siblings_join_in=kinds("source_file declaration_list block"),
    classes={"impl_item": lambda node: last_name(part("type")(node)), "trait_item": _NAME, "mod_item": _NAME},
    macros={"macro_invocation": _rust_macro_with_functions},
)

_C_SHARP = Grammar(
    package="c_sharp",
    functions={
        **dict.fromkeys(kinds("method_declaration constructor_declaration local_function_statement"), Form()),
        "destructor_declaration": Form(lambda node: f"~{_NAME(node)}"),
        "operator_declaration": Form(lambda node: f"operator {text_of('operator')(node)}"),
        "conversion_operator_declaration": Form(lambda node: f"operator {text_of('type')(node)}"),
        "accessor_declaration": Form(is_accessor=True),
        "property_declaration": Form(called("get"), part("arrow_expression_clause"), is_accessor=True),
        "indexer_declaration": Form(called("get"), part("arrow_expression_clause"), is_accessor=True),
    },
    parameter_lists=kinds("parameter_list bracketed_parameter_list"),
    parameters=kinds("parameter identifier"),
    branches=_AS_IN_C | kinds("'foreach' '??' '??=' conditional_expression conditional_access_expression"),
    branches_if={
        "switch_expression_arm": lambda arm: (
            0 if part("discard")(arm) and not part("when_clause")(arm) else 1
        ),
        # An `#if` in the head, or around the whole body, is no branch in it.
        **dict.fromkeys(
            kinds("method_declaration constructor_declaration parameter_list"),
            lambda node: -sum(1 for child in node.children if child.type == "preproc_if"),
        ),
    },
    strings=kinds(
        "string_literal raw_string_literal verbatim_string_literal interpolated_string_expression "
        "character_literal"
    ),
    interpolations=kinds("interpolation"),
    comments=kinds("comment preproc_region preproc_endregion"),
    blocks=kinds("block switch_body"),
    calls={"invocation_expression": part("function"), "object_creation_expression": part("type")},
    landmarks=_BRACES,
    attributes=kinds("attribute_list"),
    skipped=kinds("preproc_else"),
    classes=dict.fromkeys(
        kinds("class_declaration struct_declaration interface_declaration record_declaration"), _NAME
    ),
    holders={
        "property_declaration": _NAME,
        "event_declaration": _NAME,
        "indexer_declaration": called("this"),
    },
    class_in_name=True,
)

_KOTLIN_BODY = part("function_body")
_KOTLIN = Grammar(
    package="kotlin",
    functions={
        "function_declaration": Form(counts=_KOTLIN_BODY),
        "anonymous_function": Form(counts=_KOTLIN_BODY),
        "secondary_constructor": Form(called("constructor"), part("block")),
        "getter": Form(called("get"), _KOTLIN_BODY, is_accessor=True),
        "setter": Form(called("set"), _KOTLIN_BODY, is_accessor=True),
    },
    parameter_lists=kinds("function_value_parameters"),
    parameters=kinds("parameter"),
    lone_parameters=kinds("identifier"),
    branches=kinds("'if' 'for' 'while' 'catch' '&&' '||' '?:' when_entry"),
    branches_if={"when_expression": lambda when: -1 if part("when_entry")(when) else 0},
    strings=kinds("string_literal multiline_string_literal character_literal"),
    interpolations=kinds("interpolation"),
    comments=kinds("line_comment block_comment"),
    blocks=kinds("block lambda_literal"),
    calls={"call_expression": first_part},
    landmarks=_BRACES | kinds("fun"),
    attributes=kinds("annotation"),
    classes={"class_declaration": _NAME, "object_declaration": _NAME},
    holders={"property_declaration": text_of("variable_declaration", "identifier")},
    takers={"call_expression": lambda node: _call_with_title(first_part(node), None)},
)
_JOIN_CONSTRUCTORS = overwriting(
    rb"(?<=[\w>])\r?\n(?=[ \t]*+(?:(?:@\w++|private|protected|internal|public)\s++){0,4}constructor\()",
    b"",
)
"""In a nested class, the grammar needs the primary constructor on the line of the class's name."""


def _php_call(node: Node) -> str:
    callee = node.child_by_field_name("function") or node.child_by_field_name("name")
    return _call_with_title(callee, part("arguments", "argument")(node))


_PHP = Grammar(
    package="php",
    loader="language_php",
    functions={
        "function_definition": Form(),
        "method_declaration": Form(),
        "property_hook": Form(is_accessor=True),
        "anonymous_function": Form(counts_inside=never),
    },
    parameter_lists=kinds("formal_parameters"),
    parameters=kinds("simple_parameter variadic_parameter property_promotion_parameter"),
    branches=_AS_IN_C | kinds("'elseif' 'foreach' 'match' 'and' 'or'"),
    branches_if={"conditional_expression": _one_if("body")},
    strings=kinds("string encapsed_string heredoc nowdoc shell_command_expression"),
    prose=kinds("text"),
    blocks=kinds("compound_statement colon_block switch_block"),
    calls={
        "function_call_expression": part("function"),
        **dict.fromkeys(kinds("member_call_expression nullsafe_member_call_expression"), part("name")),
        "scoped_call_expression": part("name"),
        "object_creation_expression": first_part,
    },
    landmarks=_BRACES | kinds("function"),
    attributes=kinds("attribute_list"),
    classes={
        **dict.fromkeys(kinds("class_declaration trait_declaration enum_declaration"), _NAME),
        "anonymous_class": called("class"),
    },
    holders={
        "property_declaration": text_of("property_element", "name"),
        "assignment_expression": text_of("left"),
    },
    takers=dict.fromkeys(
        kinds("function_call_expression member_call_expression scoped_call_expression"), _php_call
    ),
    class_in_name=True,
)


def _is_swift_getter(declaration: Node) -> bool:
    """Whether the braces of a property or a subscript hold statements, and no accessors."""
    return part("computed_property", "statements")(declaration) is not None


def _is_swift_getter_or_closure(declaration: Node) -> bool:
    value = declaration.child_by_field_name("value")
    return _is_swift_getter(declaration) or (value is not None and value.type == "lambda_literal")


def _swift_conditions_after_the_first(statement: Node) -> int:
    """In `if a, b` the comma means `&&`."""
    brackets = commas = 0
    for child in statement.children:
        if child.type == "(":
            brackets += 1
        elif child.type == ")":
            brackets -= 1
        elif child.type == "," and not brackets:
            commas += 1
    return commas


_SWIFT = Grammar(
    package="swift",
    functions={
        "function_declaration": Form(),
        "init_declaration": Form(called("init")),
        "deinit_declaration": Form(called("deinit")),
        "property_declaration": Form(called(""), _is_swift_getter_or_closure, counts_inside=_is_swift_getter),
        "subscript_declaration": Form(called(""), _is_swift_getter),
        "computed_getter": Form(called("get"), part("{"), is_accessor=True),
        "computed_setter": Form(called("set"), part("{"), is_accessor=True),
        "computed_modify": Form(called("_modify"), part("{"), is_accessor=True),
        "willset_clause": Form(called("willSet"), always, is_accessor=True),
        "didset_clause": Form(called("didSet"), always, is_accessor=True),
    },
    parameter_lists=kinds(""),
    parameters=kinds(""),
    lone_parameters=kinds("parameter"),
    branches=kinds("'if' 'for' 'while' 'guard' 'case' '&&' '||' catch_block ternary_expression"),
    branches_if={
        **dict.fromkeys(
            kinds("if_statement guard_statement while_statement"), _swift_conditions_after_the_first
        ),
        "enum_entry": lambda _: -1,  # Its `case` is no branch.
    },
    # As one token, a directive adds no branch with its `&&`.
    strings=kinds("line_string_literal multi_line_string_literal raw_string_literal directive"),
    interpolations=kinds("interpolated_expression"),
    comments=kinds("comment multiline_comment"),
    blocks=kinds("statements"),
    calls={"call_expression": first_part},
    landmarks=_BRACES | kinds("func"),
    attributes=kinds("attribute"),
    classes={"class_declaration": _NAME},
    holders={"property_declaration": _NAME, "subscript_declaration": called("subscript")},
)

_SCALA = Grammar(
    package="scala",
    functions={"function_definition": Form()},
    parameter_lists=kinds("parameters"),
    parameters=kinds("parameter"),
    branches=kinds("'if' 'for' 'while' 'catch' case_clause"),
    branches_if={"operator_identifier": lambda node: 1 if node.text in (b"&&", b"||") else 0},
    strings=kinds("string interpolated_string character_literal"),
    interpolations=kinds("interpolation"),
    comments=kinds("comment block_comment"),
    blocks=kinds("block indented_block case_block indented_cases"),
    indented_blocks=kinds("indented_block indented_cases"),
    calls={"call_expression": part("function")},
    landmarks=_BRACES | kinds("def"),
    attributes=kinds("annotation"),
    classes=dict.fromkeys(
        kinds("class_definition object_definition trait_definition enum_definition"), _NAME
    ),
)


def _retried(grammar: Grammar, rewrite: Callable[[bytes], bytes]) -> Grammar:
    return replace(grammar, second_try=replace(grammar, rewrite=rewrite))


GRAMMARS = {
    # The grammar skips all but the first branch of an `#if`. Mostly, the branches can be read in a row.
    "C#": replace(_C_SHARP, rewrite=overwriting(rb"#e(?=l(?:se|if)\b)", b"//"), second_try=_C_SHARP),
    "Go": _GO,
    "Gradle Kotlin DSL": _KOTLIN,
    "Java": _JAVA,
    "JavaScript": replace(_JAVASCRIPT, second_try=_TSX),  # Flow's types are much like TypeScript's.
    "Kotlin": _retried(_KOTLIN, _JOIN_CONSTRUCTORS),
    "PHP": _PHP,
    "Python": _PYTHON,
    "Ruby": _RUBY,
    "Rust": _RUST,
    "Scala": _SCALA,
    "Swift": _SWIFT,
    "TypeScript": _retried(_TYPESCRIPT, _END_SIGNATURES),
}
_RETRIED_TSX = _retried(_TSX, _END_SIGNATURES)


def grammar_of(language: str, name: str) -> Grammar | None:
    if language == "TypeScript" and name.lower().endswith(".tsx"):
        return _RETRIED_TSX
    return GRAMMARS.get(language)
