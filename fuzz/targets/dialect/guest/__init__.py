"""The part that calls a `Dialect`, in the interpreter where its library is installed."""
