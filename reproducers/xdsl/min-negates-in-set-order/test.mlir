// RUN: xdsl-opt %s -p linalg-to-csl

"builtin.module"() ({
  "func.func"() <{sym_name = "f", function_type = (memref<4xf32>, memref<4xf32>, memref<4xf32>) -> ()}> ({
  ^bb0(%a: memref<4xf32>, %b: memref<4xf32>, %out: memref<4xf32>):
    "linalg.min"(%a, %b, %out) <{operandSegmentSizes = array<i32: 2, 1>}> ({
    ^bb0(%v0: f32, %v1: f32, %v2: f32):
      %v3 = "arith.minimumf"(%v0, %v1) <{fastmath = #arith.fastmath<none>}> : (f32, f32) -> f32
      "linalg.yield"(%v3) : (f32) -> ()
    }) : (memref<4xf32>, memref<4xf32>, memref<4xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()
