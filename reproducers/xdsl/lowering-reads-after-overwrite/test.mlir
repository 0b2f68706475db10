// RUN: xdsl-opt %s -p convert-stencil-to-ll-mlir

builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %g: !stencil.field<[0,8]xf64>, %x: f64) {
    %old = stencil.load %f : !stencil.field<[0,8]xf64> -> !stencil.temp<[0,8]xf64>
    stencil.apply(%y = %x : f64) outs (%f : !stencil.field<[0,8]xf64>) {
      stencil.return %y : f64
    } to <[0], [8]>
    %copy = stencil.apply(%t = %old : !stencil.temp<[0,8]xf64>) -> (!stencil.temp<[0,8]xf64>) {
      %v = stencil.access %t[0] : !stencil.temp<[0,8]xf64>
      stencil.return %v : f64
    }
    stencil.store %copy to %g(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
