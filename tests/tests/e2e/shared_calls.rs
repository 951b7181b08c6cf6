//! One tuned call that reaches several sites, and several keys of one site.

use ktune_tests::*;

/// `heavy` has two keys, and takes most of the time.
const PROGRAM: &str = r#"
use opencl3::{command_queue::CommandQueue, kernel::{ExecuteKernel, Kernel}, memory::Buffer};

fn launch(queue: &CommandQueue, kernel: &Kernel, y: &Buffer<f32>, n: usize, stage: usize) -> ktune::Result {
    unsafe {
        ExecuteKernel::new(kernel).set_arg(y).set_arg(&(n as i32)).set_arg(&(stage as i32))
            .set_global_work_size(n).set_local_work_size(1).enqueue_nd_range(queue)?;
    }
    Ok(())
}

#[ktune::tunable(device = queue, kernels(lightly = "kernels/double.cl"), params(W = [1, 2]), key(n))]
fn a_light(queue: &CommandQueue, y: &mut Buffer<f32>, n: usize) -> ktune::Result {
    launch(queue, &lightly.load()?, y, n, 0)
}

#[ktune::tunable(device = queue, kernels(heavily = "kernels/double.cl"), params(V = [1, 2, 3]), key(n, stage), outputs(y))]
fn heavy(queue: &CommandQueue, y: &mut Buffer<f32>, n: usize, stage: usize) -> ktune::Result {
    launch(queue, &heavily.load()?, y, n, stage)
}

#[ktune::workload(cases(n = [8]))]
fn tune_all(t: &ktune::Tuner<CommandQueue>, n: usize) -> ktune::Result {
    t.tune(&mut t.zeros::<f32>(n)?, |y| {
        heavy(t.device(), y, n, 1)?;
        a_light(t.device(), y, n)?;
        heavy(t.device(), y, n, 2)
    })
}
"#;

/// `V = 3` is the fastest, and is wrong at odd sizes in the second stage. `W = 2` is faster too.
const KERNELS: &str = "
kernel void heavily(global float *y, int n, int stage) {
    if (get_global_id(0) == 0) for (volatile int spin = 0; spin < 1000000 >> 2 * V; spin++) {}
    y[get_global_id(0)] += V == 3 && stage == 2 && n % 2 ? 7 : stage;
}
kernel void lightly(global float *y, int n, int stage) {
    if (get_global_id(0) == 0 && W == 1) for (volatile int spin = 0; spin < 50000; spin++) {}
    y[get_global_id(0)] *= 3;
}";

fn sites_of(run: &Run) -> Vec<String> {
    let site = |winner: &serde_json::Value| {
        format!("{} {}", winner["site"].as_str().unwrap(), winner["config"])
    };
    run.events("winner").iter().map(site).collect()
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn the_heaviest_site_goes_first_and_a_fault_on_one_key_is_found() {
    let project = Project::opencl("shared-call", PROGRAM, KERNELS);
    let run = project.json("").succeeds().says(&["`--short-list 16`"]);
    assert_eq!(
        sites_of(&run),
        [r#"heavy {"V":3}"#, r#"heavy {"V":3}"#, r#"a_light {"W":2}"#]
    );
    let stored = project.read("ktune/heavy.toml");
    let failure = r#"{ config = { V = 3 }, status = "wrong", key = { n = 11, stage = 2 }"#;
    assert!(
        stored.contains(failure) && stored.contains("fallback = { V = 2 }"),
        "{stored}"
    );

    let before = project.committed();
    project.ktune("").succeeds();
    project.ktune("verify").succeeds();
    assert!(project.committed() == before);

    let late = project.json("--fresh --time-limit 1ms").succeeds();
    let late = late.says(&["no time was left for site `a_light`"]);
    assert_eq!(late.events("winner").len(), 2);
    assert!(project.committed() == before);
}

/// `PROGRAM` with one key for `heavy`, whose four visits each follow one of `a_light`. The first
/// items of their kernels take `light` and `heavy` turns of a loop. `fault` is on line 4.
///
/// Under a sanitizer the loops are left out, and the first visit comes too late for a run that may
/// end early.
fn with_four_visits(name: &str, light: &str, heavy: &str, fault: &str) -> Project {
    let kernels = format!(
        "#define SPIN(turns) for (volatile int i = 0; stage < 4 && !get_global_id(0) && i < (turns); i++)
kernel void heavily(global float *y, int n, int stage) {{
    SPIN({heavy}) {{}}
    {fault}
    y[get_global_id(0)] += stage;
}}
kernel void lightly(global float *y, int n, int stage) {{
    SPIN({light}) {{}}
    y[get_global_id(0)] += 1;
}}"
    );
    let project = Project::opencl(name, PROGRAM, &kernels);
    project.replace("src/main.rs", "key(n, stage)", "key(n)");
    project.replace("src/main.rs", "W = [1, 2]", "W = [1]");
    project.replace(
        "src/main.rs",
        "heavy(t.device(), y, n, 1)?;
        a_light(t.device(), y, n)?;
        heavy(t.device(), y, n, 2)",
        r#"let is_sanitized = std::env::var("KTUNE_SANITIZER").is_ok();
        std::thread::sleep(std::time::Duration::from_millis(300 * u64::from(is_sanitized)));
        (0..4).try_for_each(|stage| {
            a_light(t.device(), y, n)?;
            heavy(t.device(), y, n, stage + 4 * usize::from(is_sanitized))
        })"#,
    );
    let stage = r#"y, n, 4 * usize::from(std::env::var("KTUNE_SANITIZER").is_ok()))"#;
    project.replace("src/main.rs", "y, n, 0)", stage);
    project
}

/// A read out of bounds by the fastest configuration, on this visit.
fn stray_read_on(visit: u32) -> String {
    format!("if (V == 3 && stage % 4 == {visit}) {{ volatile float beyond = y[n]; }}")
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL and Oclgrind")]
fn a_stray_read_on_the_last_visit_gives_the_win_to_the_runner_up() {
    let project = with_four_visits("late-fault", "1", "4000000 >> 3 * V", &stray_read_on(3));
    let run = project.json("heavy --short-list 0").succeeds();
    let run = run.says(&["oclgrind finds a read out of bounds at kernels/double.cl:4"]);
    assert_eq!(sites_of(&run), [r#"heavy {"V":3}"#, r#"heavy {"V":2}"#]);
    let stored = project.read("ktune/heavy.toml");
    assert!(
        stored.contains("key = { n = 8 }\nconfig = { V = 2 }"),
        "{stored}"
    );

    let before = project.committed();
    project.ktune("heavy --short-list 0").succeeds();
    assert!(project.committed() == before);
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL and Oclgrind")]
fn a_suspicion_that_cannot_be_cleared_costs_the_win() {
    let project = with_four_visits("suspicion", "1", "4000000 >> 3 * V", &stray_read_on(0));
    let only_quick_runs =
        r#"[[ $* == *--quick* ]] && exec "$(type -ap oclgrind | sed -n 2p)" "$@""#;
    project.stand_in_for("oclgrind", only_quick_runs);
    let run = project.shell("cargo-ktune heavy --short-list 0 --message-format json");
    let run = run.succeeds().says(&["suspects a read out of bounds"]);
    assert_eq!(sites_of(&run), [r#"heavy {"V":2}"#]);
    assert!(project.read("ktune/heavy.toml").contains(r#""oclgrind""#));
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn a_candidate_that_is_fast_only_on_the_first_visit_does_not_win() {
    let heavy = "V == 1 ? 400000 : V == 2 ? 100000 : stage == 0 ? 1000 : 1200000";
    let project = with_four_visits("fast-first-visit", "1000000", heavy, "");
    let run = project.json("heavy --short-list 0").succeeds();
    assert_eq!(sites_of(&run), [r#"heavy {"V":2}"#]);
}
