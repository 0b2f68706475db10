// RUN: xdsl-opt %s -p stencil-bufferize

builtin.module {
  func.func @f(%x: f64, %out: !stencil.field<?xf64>) {
    %t = stencil.apply(%xt = %x : f64) -> (!stencil.temp<[0,8]xf64>) {
      stencil.return %xt : f64
    }
    %field = stencil.cast %out : !stencil.field<?xf64> -> !stencil.field<[0,8]xf64>
    stencil.store %t to %field(<[0], [8]>) : !stencil.temp<[0,8]xf64> to !stencil.field<[0,8]xf64>
    func.return
  }
}
