// RUN: xdsl-opt %s -p 'stencil-unroll{unroll_factor=2}'

builtin.module {
  func.func @f(%f: !stencil.field<[0,8]xf64>, %x: f64, %y: f64) {
    %first, %second = stencil.apply(%a = %x : f64, %b = %y : f64) -> (!stencil.temp<[0,8]xf64>, !stencil.temp<[0,8]xf64>) {
      stencil.return %a, %b : f64, f64
    }
    stencil.store %first to %f(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
