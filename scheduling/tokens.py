"""GoogleSQL text as tokens, so that nothing inside a string or a comment is taken for code."""

from collections.abc import Sequence

from sqlglot.dialects.bigquery import BigQuery
from sqlglot.errors import TokenError
from sqlglot.tokens import Token, TokenType

from scheduling.errors import Failure

SYMBOLS = {";": TokenType.SEMICOLON, ",": TokenType.COMMA, "|>": TokenType.PIPE_GT}
OPENING = {TokenType.L_PAREN, TokenType.L_BRACKET}
CLOSING = {TokenType.R_PAREN, TokenType.R_BRACKET}


class _Tokenizer(BigQuery.Tokenizer):
    # sqlglot would otherwise read all that follows a word such as CALL or RENAME as one string.
    COMMANDS: set[TokenType] = set()


def tokenize(sql: str) -> list[Token]:
    try:
        return _Tokenizer(dialect="bigquery").tokenize(sql)
    except TokenError as error:
        raise Failure("The SQL has a quotation mark or a comment that is never closed.") from error


def is_symbol(token: Token, symbol: str) -> bool:
    return token.token_type is SYMBOLS[symbol]


def cut(tokens: Sequence[Token], *, at: str) -> list[list[Token]]:
    """Split tokens at a symbol, wherever it stands outside brackets."""
    pieces: list[list[Token]] = [[]]
    depth = 0
    for token in tokens:
        depth += (token.token_type in OPENING) - (token.token_type in CLOSING)
        if depth <= 0 and is_symbol(token, at):
            pieces.append([])
        else:
            pieces[-1].append(token)
    return pieces


def text_of(sql: str, tokens: Sequence[Token]) -> str:
    """The SQL as it was written, from the first of these tokens to the last."""
    return sql[tokens[0].start : tokens[-1].end + 1] if tokens else ""
