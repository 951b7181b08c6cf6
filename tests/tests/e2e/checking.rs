//! Wrong results never win, and right ones are not blamed.

use ktune_tests::*;

const PLAIN_TUNE: &str = "t.outputs(&mut y).tune";

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn a_wrong_candidate_loses_although_it_is_fastest() {
    let faults = "
        if (v == 1 || v == 9) for (volatile int spin = 0; spin < 1000; spin++) {}
        if (v == 2) return;
        if (v == 3 && i % 2) return;
        if (v == 4 && i == 7) { y[i] = NAN; return; }
        if (v == 5 && i == 0) y[n] = 0;
        if (v == 6 && i == 0) y[-1] = 0;
        if (v == 7 && i < n) { y[i] = 2 * x[i]; x[i] = 0; return; }
        if (v == 8 && i < n) { y[i] = 2.01f * x[i]; return; }";
    let project = Project::opencl(
        "wrong",
        &double_site().replace("[1, 2, 3]", "1..=9"),
        &double_kernel(faults),
    );
    for order in ["--strategy brute_force --jobs 1", "--fresh --seed 3"] {
        project
            .json(order)
            .succeeds()
            .blames(
                2,
                "wrong",
                &["output[0] is 0.0, expected", "1000 of 1000 values differ"],
            )
            .blames(3, "wrong", &["output[1]", "500 of 1000"])
            .blames(4, "wrong", &["output[7] is NaN", "1 of 1000"])
            .blames(
                5,
                "wrong",
                &["past the end of the buffer made at src/main.rs"],
            )
            .blames(6, "wrong", &["before the start"])
            .blames(7, "wrong", &["changed the input made at src/main.rs"])
            .blames(8, "wrong", &[])
            .clears(&[1, 9])
            .says(&["only means \"agrees with the default configuration\""]);
    }
    project
        .ktune("verify")
        .succeeds()
        .says(&["every configuration is right"]);
    let all = project
        .json("verify --all-configs")
        .exits(1)
        .says(&["7 checks failed"]);
    assert_eq!(all.events("verified").len(), 9);
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn the_tolerance_follows_the_scale_and_allows_reordered_sums() {
    let source = r#"
#[ktune::tunable(params(V = [1, 2, 3]), key(exponent))]
fn sum(xs: &[f32], exponent: i32) -> f32 {
    match V { 1 => xs.iter().sum(), 2 => xs.iter().rev().sum(), _ => 0.0 }
}

#[ktune::workload(cases(exponent = [-30, 30]))]
fn tune_sum(t: &ktune::Tuner<ktune::Host>, exponent: i32) -> ktune::Result {
    let xs = t.random_in(10_000, 0.0..10f32.powi(exponent));
    assert_ne!(xs.iter().sum::<f32>(), xs.iter().rev().sum::<f32>());
    t.tune(&mut 0.0, |total| *total = sum(&xs, exponent))
}"#;
    let run = Project::host("scales", source)
        .json("--strategy brute_force")
        .succeeds();
    assert_eq!(
        Vec::from_iter(
            run.events("trial")
                .iter()
                .map(|trial| trial["status"].clone())
        ),
        ["ok", "ok", "wrong", "ok", "ok", "wrong"]
    );
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn every_launch_starts_from_the_same_state() {
    // A launch that finds what an earlier one left crashes.
    let in_place = "if (i < n) { if (x[i] > 5 || y[i] != 0) y[1L << 40] = 0; y[i] += x[i]; \
        x[i] = 9; } return;";
    let project = Project::opencl("in-place", &double_site(), &double_kernel(in_place));
    project.json("").succeeds().clears(&[1, 2, 3]);

    project.write(
        "kernels/double.cl",
        double_kernel("if (i < n && y[i] != 0) y[1L << 40] = 0;"),
    );
    project.json("").succeeds().clears(&[1, 2, 3]);

    let own_buffer = "let context = opencl3::context::Context::new(t.device().context()?, &[]);
    let context = std::mem::ManuallyDrop::new(context);
    let flags = opencl3::memory::CL_MEM_COPY_HOST_PTR;
    let x = unsafe { Buffer::<f32>::create(&context, flags, n, values.as_ptr() as *mut _)? };";
    project.replace("src/main.rs", "let x = t.upload(&values)?;", own_buffer);
    project.write("kernels/double.cl", double_kernel("if (i < n) x[i] += 1;"));
    project
        .ktune("")
        .fails(6, &["a buffer that ktune cannot restore"]);
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn no_winner_without_a_trustworthy_reference() {
    let project = Project::opencl("references", &double_site(), DOUBLE_KERNEL);
    project.ktune("").succeeds();
    let before = project.committed();
    for (fault, phrase) in [
        ("return;", "the default configuration changes no output"),
        ("if (i < n) y[i] = NAN; return;", "only NaN or infinity"),
        (
            "if (v == 1) y[i + (1L << 40)] = 0;",
            "the default configuration fails (crash)",
        ),
        (
            "if (i == 0) y[n] = 0;",
            "the default configuration fails (wrong)",
        ),
    ] {
        project.write("kernels/double.cl", double_kernel(fault));
        project.ktune("").fails(6, &[phrase]);
    }
    project.write("kernels/double.cl", DOUBLE_KERNEL);
    project.replace(
        "src/main.rs",
        PLAIN_TUNE,
        "t.outputs(&mut y).expected(values).tune",
    );
    project
        .ktune("")
        .fails(6, &["every candidate failed", "suspect the reference"]);
    assert_eq!(project.committed(), before);
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn an_explicit_reference_overrules_a_wrong_default() {
    let source = double_site().replace(
        PLAIN_TUNE,
        "t.outputs(&mut y).expected(values.iter().map(|x| 2.0 * x).collect()).tune",
    );
    let project = Project::opencl(
        "wrong-default",
        &source,
        &double_kernel(&format!("if (v == 1 && i == 5) return; {}", slow_unless(3))),
    );
    let run = project
        .json("")
        .succeeds()
        .blames(1, "wrong", &["output[5]"])
        .says(&["the default configuration is wrong"]);
    assert!(
        run.winner() == 3 && !run.stderr.contains("only means"),
        "{run}"
    );
    project.ktune("verify").succeeds();

    project.replace("kernels/double.cl", "v == 1 && i == 5", "i == 5");
    project.ktune("verify").fails(1, &["V=3: wrong: output[5]"]);
}

#[test]
fn a_workload_may_bring_its_own_reference_tolerance_or_comparison() {
    let source = r#"
#[ktune::tunable(params(V = [1, 2, 3]), key(way))]
fn rough(way: u8) -> f64 { [1.0, 1.01, 1.5][V - 1] }

#[ktune::workload(cases(way = 0..3))]
fn tune_rough(t: &ktune::Tuner<ktune::Host>, way: u8) -> ktune::Result {
    let mut y = 0.0;
    match way {
        0 => t.outputs(&mut y).reference(|y| *y = 1.5),
        1 => t.outputs(&mut y).tolerance(0.02, 0.0),
        _ => t.outputs(&mut y).compare(|_, actual| {
            if *actual == 1.01 { Err("not that one".into()) } else { Ok(()) }
        }),
    }
    .tune(|y| *y = rough(way))
}"#;
    let run = Project::host("own-checks", source)
        .json("--strategy brute_force")
        .succeeds()
        .says(&["not that one"]);
    let passed: Vec<_> = run
        .events("trial")
        .iter()
        .map(|trial| trial["status"] == "ok")
        .collect();
    assert_eq!(
        passed,
        [false, false, true, true, true, false, true, false, true]
    );
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn a_comparison_of_chunks_sees_every_row_and_no_bytes_twice() {
    let source = r#"
#[ktune::tunable(params(V = [1, 2, 3, 4]))]
fn rows(y: &mut [u32]) {
    y.iter_mut().zip(0..).for_each(|(value, index)| *value = index);
    if V == 3 { y.chunks_mut(1000).for_each(|row| row.reverse()); }
    if V == 4 { y[199_999] = 0; }
}

#[ktune::workload]
fn tune_rows(t: &ktune::Tuner<ktune::Host>) -> Result<(), Box<dyn std::error::Error>> {
    let sum = |row: &[u32]| row.iter().sum::<u32>();
    let tuning = t.outputs(&mut vec![0u32; 200_000]).compare_chunks(1000, |expected, actual| -> std::io::Result<()> {
        if expected[0] == 0 { eprintln!("comparing"); }
        if sum(expected) == sum(actual) { Ok(()) } else { Err(std::io::Error::other("another sum")) }
    }).tune(|y| rows(y));
    Ok(tuning?)
}"#;
    let run = Project::host("own-chunks", source)
        .json("-v --strategy brute_force --jobs 1")
        .succeeds()
        .clears(&[1, 2, 3])
        .blames(4, "wrong", &["in the chunk at output[199000]: another sum"]);
    let between = |from: &str, to: &str| {
        let (_, rest) = run.stderr.split_once(from).unwrap();
        rest.split_once(to).unwrap().0.to_owned()
    };
    assert!(run.stderr.contains("comparing"));
    assert!(!between("Tried V=1", "Tried V=2").contains("comparing"));
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn a_winner_that_fails_at_another_size_serves_only_its_own() {
    let source = PACE_SITE
        .replace("/* host */", "if V == 2 && n != 2 { y.fill(0); }")
        .replace("n = [2]", "n = [2, 3]");
    let project = Project::host("other-size", &source);
    project
        .ktune("")
        .succeeds()
        .says(&["fails at another size"]);
    assert_eq!(project.run_release("2"), "pace: V=2 (tuned on this device)");
    assert_eq!(
        project.run_release("1"),
        "pace: V=3 (tuned on this device, for another key)"
    );
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn require_holds_at_sizes_that_were_not_tuned() {
    let source = double_site()
        .replace(
            "params(V = [1, 2, 3])",
            "params(V = [8, 32, 3]), require(n % V == 0)",
        )
        .replace("n = [1000]", "n = [64]");
    let project = Project::opencl(
        "require",
        &source,
        &double_kernel(&slow_unless(32).replace("1000", "20000")),
    );
    assert_eq!(project.json("").succeeds().winner(), 32);
    assert_eq!(project.run_release("48"), "double: V=8 (the default)");
    assert_eq!(
        project.run_release("9"),
        "double: V=3 (the first that `require` allows)"
    );
    project.cargo("run --release -- 7").exits(1).says(&[
        "site `double` n=7: no configuration satisfies `require`",
        "n % V == 0",
    ]);
}

#[test]
fn sentinels_loosen_none_of_a_jobs_comparisons() {
    // 2 is wrong in the values that are no sentinels, and 3 only rounds them differently.
    let kernel = "double scale(float *y, const float *x, int n) {
    for (int i = 0; i < n; i++) y[i] = i % 3 ? 1e30f : (1 + x[i] / n) * (V == 2 ? 1.1f : V == 3 ? \
        1.000001f : 1);
    return 1;
}";
    let project = Project::job("sentinels");
    project.write("scale.c", kernel);
    for comparison in [
        "compare = \"each\"",
        "compare = \"sum\"",
        "compare = \"total_error\"\ntolerance = { relative = 1e-3 }",
    ] {
        let job = SCALE_JOB
            .replace("n = [6]", "n = [300]")
            .replace("output = true", &format!("output = true\n{comparison}"));
        project.write("job.toml", job);
        project
            .run("job.toml --fresh --strategy brute_force")
            .succeeds()
            .blames(2, "wrong", &[])
            .clears(&[1, 3]);
    }
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn large_outputs_get_the_same_verdicts_once_the_device_compares_them() {
    // Every candidate rounds in its own way, which keeps the host busy until the device takes over.
    let kernel = "__kernel void scale(__global float *y, __global float *x, int n, int v) {
    const int i = get_global_id(0);
    y[i] = x[i] * (2 + v * 1e-6f);
    if (v == 18 && i == n - 1) y[i] *= 1.001f;
    if (v == 19 && i == 7) y[i] = NAN;
    if (v == 20 && i == 7) x[i] = 0;
}";
    let job = r#"kernel = { file = "scale.cl", entry = "scale" }
launch = { block = 64, problem_size = "n" }
params.V = "range(1, 21)"
constants.n = 262144
argument = [
    { name = "y", type = "float", size = "n", output = true },
    { name = "x", type = "float", size = "n", random = [1, 2] },
    { name = "n", type = "int", value = "n" },
    { name = "v", type = "int", value = "V" },
]"#;
    let project = Project::empty("large-outputs");
    project.write("scale.cl", kernel);
    project.write("job.toml", job);
    let run = project
        .run("job.toml --strategy brute_force --jobs 1")
        .succeeds()
        .clears(&Vec::from_iter(1..18));
    let run = run
        .blames(18, "wrong", &["y[262143]", "1 of 262144"])
        .blames(19, "wrong", &["y[7] is NaN"]);
    assert_ne!(run.winner(), 20);
}

#[test]
#[cfg_attr(not(feature = "opencl"), ignore = "needs PoCL")]
fn a_candidate_that_changes_a_large_input_condemns_no_other() {
    let project = Project::empty("large-inputs");
    let job = r#"
params.V = "range(1, 13)"
launch = { block = 64, problem_size = 8388608 }
argument = [
    { name = "x", type = "float", size = 8388608, random = true },
    { name = "y", type = "float", size = 8388608, output = true },
    { name = "v", type = "int", value = "V" },
]
kernel = { file = "twice.cl", entry = "twice" }
"#;
    project.write("job.toml", job);
    let kernel = "kernel void twice(global float *x, global float *y, int v) {
        const int i = get_global_id(0);
        y[i] = v == 9 && i == 5000000 ? 7 : 2 * x[i];
        if (v == 11 && i == 8000000) x[i] = 7;
    }";
    project.write("twice.cl", kernel);
    project
        .run("job.toml --strategy brute_force --samples 1 --jobs 1 --margin 90")
        .succeeds()
        .blames(9, "wrong", &["y[5000000]"])
        .clears(&[8, 10, 12]);
    assert!(
        !project
            .read("results/twice.toml")
            .contains("config = { V = 11 }\n")
    );
}
