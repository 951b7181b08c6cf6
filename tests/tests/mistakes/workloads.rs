#[ktune::workload(case(n = [1]))]
fn unknown_option(t: &ktune::Tuner<ktune::Host>, n: usize) {}

#[ktune::workload(cases(n = [1]))]
fn missing_argument(t: &ktune::Tuner<ktune::Host>) {}

#[ktune::workload]
fn missing_case(t: &ktune::Tuner<ktune::Host>, n: usize) {}

#[ktune::workload(cases(n = [1]))]
fn no_tuner(n: usize) {}

#[ktune::workload]
fn generic<T>(t: &ktune::Tuner<ktune::Host>) {}

#[derive(Clone, Copy, ktune::Element)]
struct Unordered(f32, u8);

fn output_by_value(t: &ktune::Tuner<ktune::Host>) -> ktune::Result {
    t.tune(vec![0.0f32], |_| ())
}

fn main() {}
