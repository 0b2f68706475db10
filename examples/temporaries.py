"""A lowering whose output depends on what the process lowered before it."""


class Temporary:
    made = 0

    def __init__(self) -> None:
        Temporary.made += 1
        self.name = f"t{Temporary.made}"


def lower() -> str:
    product = Temporary()
    return f"{product.name} = a * b; return {product.name} + c;"
