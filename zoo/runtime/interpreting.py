"""Runs PyTensor graphs without a compiler, where compiling would take longer than running."""

from typing import Any


def interpreting() -> Any:
    """Return a context in which PyTensor calls no compiler."""
    import pytensor

    return pytensor.config.change_flags(mode="FAST_COMPILE", cxx="")


def shape_of(tensor: Any) -> tuple[int, ...]:
    """Return a tensor's shape, worked out without drawing any variable in it."""
    from pytensor.compile import Mode

    if None not in tensor.type.shape:
        return tensor.type.shape
    with interpreting():
        return tuple(tensor.shape.eval(mode=Mode("py", "fast_run")).tolist())
