//! What a sample counts. No assertion here depends on how fast the machine is.

use ktune_tests::*;

#[test]
fn the_hosts_time_inside_a_site_does_not_count() {
    let pause = "if V == 2 { std::thread::sleep(std::time::Duration::from_millis(30)); }";
    let project = Project::opencl(
        "gate",
        &double_site().replace("/* host */", pause),
        &double_kernel(&slow_unless(2).replace("1000", "3000")),
    );
    assert_eq!(project.json("").succeeds().winner(), 2);
}

#[test]
fn a_site_that_waits_for_the_device_is_timed_without_the_gate() {
    let project = Project::opencl(
        "watchdog",
        &double_site().replace("/* host */", "queue.finish()?;"),
        &double_kernel(&slow_unless(3)),
    );
    assert_eq!(project.json("").succeeds().says(&["site `double` waits for the device"]).winner(), 3);
}

#[test]
fn a_driver_with_no_thread_of_its_own_is_timed_too() {
    let mut project = Project::opencl("one-thread", &double_site(), &double_kernel(&slow_unless(3)));
    project.set("POCL_DEVICES", "basic");
    assert_eq!(project.json("").succeeds().winner(), 3);
}

#[test]
fn a_call_below_the_clocks_resolution_is_batched() {
    let source = "#[ktune::tunable(params(V = [1, 2]))]\nfn tiny() -> usize { V.min(1) }
#[ktune::workload]\nfn tune_tiny(t: &ktune::Tuner<ktune::Host>) -> ktune::Result { t.tune(&mut 0, |y| *y = tiny()) }";
    let run = Project::host("tiny", source).json("--verbose --samples 7").succeeds().says(&["Timing in batches of "]);
    assert!(!run.stderr.contains("batches of 1,"), "{run}");
    for trial in run.events("trial") {
        let samples = trial["samples_ms"].as_array().unwrap();
        assert!(samples.len() == 7 && samples.iter().all(|sample| sample.as_f64() > Some(0.0)), "{trial}");
    }
}
