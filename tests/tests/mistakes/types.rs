#[ktune::tunable(params(BLOCK = [1]), require(BLOKC > 0))]
fn typo() {}

#[ktune::tunable(params(A = [1]), require(A + 1))]
fn not_a_condition() {}

#[ktune::tunable(params(A = [1]), key(scale))]
fn float_key(scale: f32) {}

#[ktune::tunable(params(A = [1]), defines(T = shape))]
fn tuple_define(shape: (u8, u8)) {}

#[ktune::tunable(params(A = [1]), device = name)]
fn not_a_device(name: String) {}

fn main() {}
