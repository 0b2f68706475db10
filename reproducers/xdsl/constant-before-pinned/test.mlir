// RUN: xdsl-opt %s -p function-constant-pinning

builtin.module {
  func.func @f() {
    %two = arith.constant 2 : i64
    %size = "test.op"() {pin_to_constants = [64 : i64]} : () -> i64
    %twice = arith.muli %size, %two : i64
    func.return
  }
}
