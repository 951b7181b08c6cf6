#[ktune::tunable(params(A = []))]
fn empty() {}

#[ktune::tunable(params(A = [16, 32, 1 << 4]))]
fn repeated_value() {}

#[ktune::tunable(params(A = [1], A = [2]))]
fn repeated_name() {}

#[ktune::tunable(params(A = [1, 2.5]))]
fn mixed() {}

#[ktune::tunable(params(A = [1, -1]))]
fn negative() {}

#[ktune::tunable(params(A = [1, WARP]))]
fn named_constant() {}

#[ktune::tunable(params(A = [8 / 0]))]
fn division_by_zero() {}

#[ktune::tunable(params(A = 1..))]
fn endless() {}

#[ktune::tunable(params(A: char = ['a']))]
fn unsupported_type() {}

#[ktune::tunable(params(const A = 0..100, const B = 0..100))]
fn too_many_bodies() {}

fn main() {}
