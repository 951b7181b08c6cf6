//! What the runtime adds to a user's dependencies and clean build. docs/benchmarks.md has the figures.

use ktune_tests::*;
use std::collections::BTreeSet;
use std::time::Instant;

/// The crates that it builds, and the seconds of a clean release build.
fn cost(dependencies: &str) -> (usize, f64) {
    let mut project = Project::with("bench-footprint", dependencies, "");
    project.set("CARGO_TARGET_DIR", project.root.join("target"));
    let tree = project.cargo("tree --edges normal,build --prefix none --no-dedupe").succeeds().stdout;
    let started = Instant::now();
    project.cargo("build --release").succeeds();
    (BTreeSet::from_iter(tree.lines().skip(1)).len(), started.elapsed().as_secs_f64())
}

fn main() {
    let cudarc = "cudarc = { version = '0.19', default-features = false, features = ['std', 'driver', 'nvrtc', 'dynamic-loading', 'cuda-12080'] }";
    for (name, binding, feature) in
        [("opencl3", "opencl3 = '0.12'", "'opencl3-012'"), ("cudarc", cudarc, "'cudarc-019'")]
    {
        let (alone, with) = (cost(binding), cost(&format!("{binding}\n{}", Project::runtime(feature))));
        println!("{name}: {} crates in {:.1} s; with ktune, {} in {:.1} s", alone.0, alone.1, with.0, with.1);
    }
}
