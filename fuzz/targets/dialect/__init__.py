"""Any IR, through a class that follows the `Dialect` protocol and runs where its library is installed."""
