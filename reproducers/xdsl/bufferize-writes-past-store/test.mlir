// RUN: xdsl-opt %s -p stencil-bufferize

builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %x: f64) {
    %all = stencil.apply(%a = %x : f64) -> (!stencil.temp<[0,8]xf64>) {
      stencil.return %a : f64
    }
    stencil.store %all to %f(<[0], [4]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
