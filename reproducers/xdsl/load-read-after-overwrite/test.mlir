// RUN: xdsl-opt %s -p stencil-bufferize

builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %g: !stencil.field<[0,8]xf64>) {
    %old = stencil.load %f : !stencil.field<[0,8]xf64> -> !stencil.temp<[0,8]xf64>
    %ones = stencil.apply() -> (!stencil.temp<[0,8]xf64>) {
      %one = arith.constant 1.000000e+00 : f64
      stencil.return %one : f64
    }
    %copy = stencil.apply(%t = %old : !stencil.temp<[0,8]xf64>) -> (!stencil.temp<[0,8]xf64>) {
      %v = stencil.access %t[0] : !stencil.temp<[0,8]xf64>
      stencil.return %v : f64
    }
    stencil.store %ones to %f(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    stencil.store %copy to %g(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
