// RUN: xdsl-opt %s -p stencil-inlining

builtin.module {
  func.func @fill_and_copy(%a: !stencil.field<[0,8]xf64>, %b: !stencil.field<[0,8]xf64>) {
    %p = stencil.apply() -> (!stencil.temp<[0,8]xf64>) {
      %one = arith.constant 1.000000e+00 : f64
      stencil.return %one : f64
    }
    stencil.store %p to %a(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    %c = stencil.apply(%t = %p : !stencil.temp<[0,8]xf64>) -> (!stencil.temp<[0,8]xf64>) {
      %v = stencil.access %t[0] : !stencil.temp<[0,8]xf64>
      stencil.return %v : f64
    }
    stencil.store %c to %b(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
