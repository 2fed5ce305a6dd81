"""Tables as model input. `crossdock.tabular` is the public face of this package."""

from crossdock._kernel.registry import BuiltIn

BUILT_INS = (
    BuiltIn(
        "crossdock._tabular.hooks",
        ("crossdock._tabular",),
        ("crossdock::Coding", "crossdock::CodingWithSteps"),
    ),
    BuiltIn("crossdock._tabular.numpy", (), (), framework="numpy"),
)
