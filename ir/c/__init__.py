"""The C back end: translates programs, compiles them in batches and runs them."""

from anyorder.ir.c.compiler import CompiledRun, Compiler, NoCompilerError, Variant, emit

__all__ = ["CompiledRun", "Compiler", "NoCompilerError", "Variant", "emit"]
