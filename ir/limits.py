"""Sizes past which a program is refused. All lie far above what compilers produce for one kernel."""

MAX_TEXT = 16 * 2**20  # bytes in a file
MAX_LINE = 20_000  # characters in a line or an expression
MAX_EXPRESSION_DEPTH = 120
MAX_BLOCK_DEPTH = 20  # `if` within `if` in a tasklet
MAX_CODE_LINES = 2000  # in one tasklet
MAX_STATE_NODES = 50_000
MAX_NESTING = 32  # maps and graphs within each other
MAX_RANK = 16
MAX_ELEMENTS = 2**24  # in one container, when a program runs
MAX_DRAWN = 3000  # nodes and states in one picture
