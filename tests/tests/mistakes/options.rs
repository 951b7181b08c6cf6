#[ktune::tunable]
fn nothing_to_tune() {}

#[ktune::tunable(parameters(A = [1]))]
fn unknown_option() {}

#[ktune::tunable(params = [1])]
fn wrong_shape() {}

#[ktune::tunable(params(A = [1]), name = "a/b")]
fn bad_name() {}

#[ktune::tunable(params(A = [1]), key(xs.len()))]
fn unnamed_key(xs: &[u8]) {}

#[ktune::tunable(params(A = [1]), kernels(k = "k.cl"))]
fn no_device() {}

#[ktune::tunable(device = queue, params(A = [1]), kernels(k(entry = "k")))]
fn no_path(queue: u8) {}

#[ktune::tunable(device = queue, params(A = [1]), kernels(k(path = "k.cu", compiler = gcc)))]
fn unknown_compiler(queue: u8) {}

#[ktune::tunable(device = queue, params(A = [1]), kernels(k = "kernels/missing.cl"))]
fn missing_file(queue: u8) {}

#[ktune::tunable(params(A = [1]))]
async fn waits() {}

#[ktune::tunable(params(A = [1]))]
struct NotAFunction;

fn main() {}
