import pytest

from anyorder import ir
from anyorder.ir.c import Compiler, Variant


@pytest.fixture(scope="session")
def compiler():
    return Compiler.find()


@pytest.fixture
def disagreements(compiler):
    """Where compiled programs differ from the interpreter. Each case is a program, or a Variant."""

    def compare(*cases):
        variants = [each if isinstance(each, Variant) else Variant(each, ir.make_inputs(each)) for each in cases]
        found = []
        for variant, run in zip(variants, compiler.run(variants), strict=True):
            ir.validate(variant.program)
            expected = ir.interpret(variant.program, variant.inputs)
            if difference := run.message or ir.first_difference(expected, run.result):
                found.append(f"{difference}\n{ir.to_text(variant.program)}")
        return found

    return compare
