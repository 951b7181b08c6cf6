//! A configuration serves only sizes like those on which it was right.

use ktune_tests::*;

/// `V = 4` is the fastest and drops the tail. `V = 2` is the next, and is right at every size.
const TAIL_SITE: &str = r#"
#[ktune::tunable(params(V = [1, 2, 4]), key(n))]
fn fill(n: usize, y: &mut Vec<u32>) -> usize {
    std::thread::sleep(std::time::Duration::from_micros(8000 / (V * V) as u64));
    /* domain */
    let end = if V == 4 { n / V * V } else { n };
    y[..end].fill(7);
    V
}

#[ktune::workload(cases(n = [64, 256]))]
fn tune_fill(t: &ktune::Tuner<ktune::Host>, n: usize) -> ktune::Result {
    t.tune(&mut vec![0; n], |y| _ = fill(n, y))
}

fn main() {
    let sizes = std::env::args().skip(1).map(|n| n.parse().unwrap());
    println!("{:?}", Vec::from_iter(sizes.map(|n| fill(n, &mut vec![0; n]))));
}
"#;

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn a_winner_that_drops_tails_serves_only_multiples() {
    let project = Project::host("tail-site", TAIL_SITE);
    project.ktune("--samples 7").succeeds();
    assert_eq!(
        project.run_release("64 128 256 1 65 255 320"),
        "[4, 4, 4, 2, 2, 2, 2]"
    );
    project
        .ktune("show")
        .succeeds()
        .says(&["n=64..=256 by 64", "any size", "awkward-sizes"]);
    project.ktune("show --at n=65").succeeds().says(&["V=2"]);
    let tuned = project.committed();
    project.ktune("verify").succeeds();
    project.ktune("check").succeeds();
    assert!(
        project.committed() == tuned,
        "{}",
        project.read("ktune/fill.toml")
    );
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn a_winner_with_a_coarse_key_or_none_must_be_right_beside_its_case() {
    let project = Project::host(
        "tail-coarse",
        &TAIL_SITE.replace("key(n)", "key(bits = n.ilog2())"),
    );
    project.ktune("--samples 7").succeeds();
    assert_eq!(project.run_release("64 65 257 1001"), "[2, 2, 2, 2]");

    project.replace("src/main.rs", ", key(bits = n.ilog2())", "");
    project.ktune("--samples 7").succeeds();
    assert_eq!(project.run_release("64 65"), "[2, 2]");
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn sizes_outside_the_domain_count_against_nothing() {
    let project = Project::host(
        "tail-domain",
        &TAIL_SITE.replace("/* domain */", "assert!(n % 32 == 0);"),
    );
    project.ktune("--samples 7").succeeds();
    assert_eq!(project.run_release("32 96 4096"), "[4, 4, 4]");

    // The workload no longer says which sizes the site may meet.
    project.replace("src/main.rs", "(cases(n = [64, 256]))", "");
    project.replace(
        "src/main.rs",
        "Host>, n: usize) -> ktune::Result {",
        "Host>) -> ktune::Result { let n = 64;",
    );
    project.ktune("--samples 7").succeeds();
    assert_eq!(project.run_release("64 96"), "[4, 1]");
}

/// A job in which `V = 3` is the fastest, and `V = 2` the next. `end` says how many values it
/// writes.
fn job_that_ends_at(name: &str, end: &str) -> Project {
    let project = Project::job(name);
    project.replace("job.toml", "n = [6]", "n = [60, 240]");
    project.replace("scale.c", "i < n", &format!("i < ({end})"));
    project
}

fn values_in_header(project: &Project, sizes: &[i64]) -> Vec<i64> {
    sizes
        .iter()
        .map(|size| project.value_in_header(&format!("-DKTUNE_KEY_n={size}")))
        .collect()
}

#[test]
fn a_header_gives_a_winner_only_the_sizes_that_it_may_serve() {
    let project = job_that_ends_at("tail-header", "V == 3 ? n / 3 * 3 : n");
    project.run("job.toml --emit tuned.h").succeeds();
    assert_eq!(
        values_in_header(&project, &[60, 120, 240, 61, 1, 300]),
        [3, 3, 3, 2, 2, 2]
    );
    assert_eq!(
        project.value_in_header(""),
        2,
        "a build that names no size may meet any"
    );
}

#[test]
fn a_header_cannot_fall_back_where_a_restriction_refuses_its_winner() {
    let project = job_that_ends_at("tail-restricted", "n");
    project.replace(
        "job.toml",
        "[kernel]",
        "restrictions = ['V != 3 or n % 3 == 0']\n[kernel]",
    );
    project.run("job.toml --emit tuned.h").succeeds();
    assert_eq!(values_in_header(&project, &[60, 61]), [3, 2]);
    assert_eq!(project.value_in_header(""), 2);
}

#[test]
fn a_winner_that_fails_beyond_its_cases_does_not_serve_larger_sizes() {
    let project = job_that_ends_at("tail-large", "V == 3 && n > 256 ? 256 : n");
    project.run("job.toml --emit tuned.h").succeeds();
    assert_eq!(values_in_header(&project, &[240, 300, 100_000]), [3, 2, 2]);
}

#[test]
fn a_declared_case_that_the_run_leaves_out_is_still_checked() {
    let project = job_that_ends_at("tail-left-out", "V == 3 && n == 777 ? 0 : n");
    project.replace("job.toml", "[60, 240]", "[60, 777]");
    project
        .run("job.toml --only n=60 --emit tuned.h")
        .succeeds();
    assert_eq!(values_in_header(&project, &[60, 777]), [3, 2]);
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn what_runs_where_require_refuses_the_default_is_checked_there() {
    let site = "
        #[ktune::tunable(params(V = [4, 2, 1]), key(n = x.len()), \
            require(V != 4 || x.len() % 4 == 0))]
        fn copy(x: &[u32], y: &mut [u32]) {
            std::thread::sleep(std::time::Duration::from_micros(500 * (4 / V as u64 - 1)));
            let n = x.len() / V * V;
            y[..n].copy_from_slice(&x[..n]);
        }
        #[ktune::workload(cases(n = [64, 256]))]
        fn tune_copy(t: &ktune::Tuner<ktune::Host>, n: usize) -> ktune::Result {
            let x = t.random::<u32>(n);
            t.outputs(&mut vec![0u32; n]).expected(x.clone()).tune(|y| copy(&x, y))
        }
        fn main() { let mut y = [0; 65]; copy(&[1; 65], &mut y); println!(\"{}\", y[64]); }";
    let project = Project::host("first-valid-checked", site);
    project.ktune("--samples 3").succeeds();
    assert_eq!(project.run_release(""), "1");
    let before = project.committed();
    project.ktune("--samples 3").succeeds();
    assert!(project.committed() == before);
}

#[test]
fn a_header_does_not_fall_back_on_a_default_that_a_restriction_refuses() {
    let project = Project::job("restricted-default");
    project.replace(
        "job.toml",
        "[kernel]",
        "restrictions = ['V != 3 or n % 2 == 0']\n[kernel]",
    );
    project.replace("job.toml", "[1, 2, 3]", "[3, 2, 1]");
    project
        .run("job.toml --emit tuned.h")
        .succeeds()
        .says(&["; it is not allowed at n="]);
    assert_eq!(
        ["-DKTUNE_KEY_n=6", "-DKTUNE_KEY_n=7", ""].map(|flags| project.value_in_header(flags)),
        [3, 2, 2]
    );
}

#[test]
#[cfg_attr(not(feature = "slow"), ignore = "slow: builds a crate")]
fn a_case_that_is_left_out_counts_even_if_it_differs_in_a_float() {
    let site = "
        #[ktune::tunable(params(V = [1, 2]))]
        fn add(beta: f32, y: &mut f32) {
            if V == 1 { std::thread::sleep(std::time::Duration::from_millis(1)) }
            *y = if V == 1 { 2.0 + beta } else { 2.0 };
        }
        #[ktune::workload(cases(beta = [0.0, 0.5]))]
        fn tune_add(t: &ktune::Tuner<ktune::Host>, beta: f32) -> ktune::Result { \
            t.tune(&mut 0f32, |y| add(beta, y)) }
        fn main() { let mut y = 0.0; add(0.5, &mut y); println!(\"{y}\"); }";
    let project = Project::host("left-out-float", site);
    project
        .ktune("--samples 3 --only beta=0.0")
        .succeeds()
        .says(&["at beta=0.5", "was checked only on its cases"]);
    assert_eq!(project.run_release(""), "2.5");

    let job = Project::job("left-out-float-job");
    job.replace("job.toml", "n = [6]", "n = [6]\nbeta = [-1.0, 1.0]");
    job.run("job.toml --only beta=-1.0 --emit tuned.h")
        .succeeds();
    assert_eq!(job.value_in_header(""), 1);
    assert!(job.read("tuned.h").contains(" -1.0 */"));
}

#[test]
fn a_size_on_which_the_default_disagrees_with_the_reference_is_named() {
    let project = Project::empty("default-wrong-on-tails");
    project.write(
        "fill.c",
        "void fill(int *y, int n) { for (int i = 0; i < n / 4 * 4; i++) y[i] = 7 + 0 * V; }",
    );
    let job = "kernel = { file = 'fill.c', entry = 'fill' }\nparams.V = [1, 2]\ncases.n = [8]\n\
        argument = [
        { name = 'y', type = 'int', size = 'n', expected.value = 7 }, { \
            name = 'n', type = 'int', value = 'n' }]";
    project.write("job.toml", job);
    project
        .run("job.toml")
        .succeeds()
        .says(&["the default is wrong at n=11: ", "add one to the cases"]);
}
