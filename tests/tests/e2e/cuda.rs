//! CUDA without a GPU: the real NVRTC, and the host path against `stand-in/libcuda.c`.

use ktune::__private::tuning::{RangeLaunch, Unit};
use ktune_syntax::kernel_source::KernelSource;
use ktune_syntax::tunable::Tunable;
use ktune_tests::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

const SITE: &str = r#"
use cudarc::driver::{CudaContext, CudaSlice, CudaStream, LaunchConfig, PushKernelArg};
use std::sync::Arc;

#[ktune::tunable(
    device = stream,
    kernels(twice(path = "kernels/double.cu", entry = "demo::twice<float, V>")),
    params(V: u32 = [32, 7, 13, 2048, 256, 500, 128]),
)]
fn double(stream: &Arc<CudaStream>, x: &CudaSlice<f32>, y: &mut CudaSlice<f32>) -> ktune::Result {
    let kernel = twice.load()?;
    let n = x.len() as u32;
    let blocks = if V == 500 { 1 } else { n.div_ceil(V) };
    let config = LaunchConfig {
        grid_dim: (blocks, 1, 1),
        block_dim: (V, 1, 1),
        shared_mem_bytes: 60 << 10,
    };
    unsafe { stream.launch_builder(&kernel).arg(x).arg(y).arg(&n).launch(config)? };
    Ok(())
}

#[ktune::workload]
fn tune_double(t: &ktune::Tuner<Arc<CudaStream>>) -> ktune::Result {
    use cudarc::driver::sys::{CUgraphInstantiate_flags as Flags, CUstreamCaptureMode as Mode};
    t.device().begin_capture(Mode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL)?;
    t.device().end_capture(Flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH)?;
    let x = t.upload(&t.random::<f32>(1000))?;
    t.tune(&mut t.zeros::<f32>(1000)?, |y| double(t.device(), &x, y))
}

fn main() -> ktune::Result {
    let stream = CudaContext::new(0)?.default_stream();
    let x = stream.clone_htod(&[1.5f32])?;
    let mut y = stream.alloc_zeros(1)?;
    let (result, choices) = ktune::explain(|| double(&stream, &x, &mut y));
    result?;
    println!("{} {:?}", choices[0], stream.clone_dtoh(&y)?);
    Ok(())
}
"#;

const KERNEL: &str = "#include <cuda_fp16.h>
namespace demo {
template <typename T, int Block> __global__ void twice(const T *x, T *y, unsigned n) {
    static_assert(Block != 13, \"unlucky\");
    const unsigned i = blockIdx.x * Block + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
}
}";

/// A project that finds the stand-in before any real driver.
fn with_stand_in(name: &str, cc_flags: &[&str]) -> Project {
    let project = Project::with(
        name,
        &format!(
            "cudarc = {{ version = \"0.19\", default-features = false }}\n{}",
            Project::runtime("\"cudarc-019\"")
        ),
        SITE,
    );
    project.write("kernels/double.cu", KERNEL);
    project.with_stand_in("libcuda", cc_flags)
}

#[test]
#[cfg_attr(not(feature = "full"), ignore = "needs NVRTC")]
fn a_site_with_outputs_is_timed_without_its_slow_call_if_its_visits_are_alike() {
    let project = with_stand_in("cuda-site-alone", &[]);
    project.replace(
        "src/main.rs",
        "13, 2048, 256, 500, 128]),",
        "256, 500]), outputs(y),",
    );
    project.replace("src/main.rs", "1000", "200");
    let call = r#"|y| {
        use std::io::Write;
        std::fs::File::options().create(true).append(true).open("scratch/calls")?.write_all(b".")?;
        std::thread::sleep(std::time::Duration::from_millis(40));
        double(t.device(), &x, &mut first)?;
        double(t.device(), &second, y)
    }"#;
    project.replace("src/main.rs", "|y| double(t.device(), &x, y)", call);
    let buffers = r#"let mut first = t.zeros::<f32>(200)?;
    let second = t.upload(&t.random::<f32>(std::fs::read("scratch/len")?.len()))?;
    let x = t.upload"#;
    project.replace("src/main.rs", "let x = t.upload", buffers);
    project.replace("src/main.rs", "{ 1 }", "{ 2 }");
    let times_of = |run: &Run| {
        let winner = &run.events("winner")[0];
        ["time_ms", "default_time_ms"].map(|name| winner[name].as_f64().unwrap())
    };

    project.write("scratch/len", [0; 200]);
    let run = project.json("-v --samples 200 --short-list 0").succeeds();
    let run = run.says(&["of `double` without the rest of its call"]);
    assert_eq!((run.winner(), times_of(&run)), (256, [2.0, 14.0]));
    assert_eq!(run.trial(500)["samples_ms"].as_array().unwrap().len(), 200);
    run.blames(7, "crash", &["ILLEGAL_ADDRESS"]);
    let calls = project.read("scratch/calls").len();
    assert!(calls < 200, "{calls} calls");

    project.write("scratch/len", [0; 32]);
    let run = project.json("-v --short-list 0").succeeds();
    assert_eq!((run.winner(), times_of(&run)), (256, [2.0, 8.0]));
    assert!(!run.stderr.contains("without the rest"), "{}", run.stderr);
}

#[test]
#[cfg_attr(not(feature = "full"), ignore = "needs NVRTC")]
fn the_host_path_compiles_ahead_survives_faults_and_ships() {
    let project = with_stand_in("cuda-host", &[]);
    let run = project
        .json("--strategy brute_force")
        .succeeds()
        .blames(7, "crash", &["ILLEGAL_ADDRESS"])
        .blames(13, "compile-error", &["kernels/double.cu(4)", "unlucky"])
        .blames(2048, "launch-error", &["1024 threads"])
        .blames(500, "wrong", &["output[500]"])
        .clears(&[32, 256, 128]);
    let winner = &run.events("winner")[0];
    assert_eq!(
        (
            run.winner(),
            winner["time_ms"].as_f64(),
            winner["default_time_ms"].as_f64()
        ),
        (256, Some(4.0), Some(32.0))
    );
    assert_eq!(
        run.trial(128)["samples_ms"].as_array().unwrap().len(),
        1,
        "a clear loser gets one sample"
    );
    assert_eq!(
        project.run_release(""),
        "double: V=256 (tuned on this device) [3.0]"
    );
    project.ktune("check --device cuda:[0]").succeeds();

    project.replace("ktune/double.toml", "[0]", "[1]");
    project.ktune("merge").succeeds();
    assert_eq!(
        project.run_release(""),
        "double: V=256 (tuned on this architecture) [3.0]"
    );
}

#[test]
#[cfg_attr(not(feature = "full"), ignore = "needs nvcc")]
fn a_kernel_that_nvcc_compiles_ships_without_nvrtc() {
    let mut project = with_stand_in("cuda-nvcc", &[]);
    project.replace(
        "src/main.rs",
        "<float, V>\")",
        "<float, V>\", compiler = nvcc)",
    );
    project.replace("src/main.rs", "7, 13, 2048, 256, 500, 128", "13, 256, 128");
    // The legacy stream is as good as the tuner's own.
    project.replace(
        "src/main.rs",
        "double(t.device(),",
        "double(&t.device().context().default_stream(),",
    );
    project.replace("kernels/double.cu", "#include <cuda_fp16.h>", "");
    // The winner compiles for Hopper alone, and the default for every GPU.
    let own_instruction =
        "if constexpr (Block == 256) asm volatile(\"wgmma.fence.sync.aligned;\"); if (i < n)";
    project.replace("kernels/double.cu", "if (i < n)", own_instruction);
    let build = format!("[build-dependencies]\n{}\n", Project::runtime("\"build\""));
    project.write("Cargo.toml", project.read("Cargo.toml") + &build);
    project.write(
        "build.rs",
        "fn main() -> ktune::Result { ktune::build::Kernels::new().compile() }",
    );
    let run = project.json("").succeeds().blames(
        13,
        "compile-error",
        &["kernels/double.cu(4)", "unlucky"],
    );
    assert_eq!(run.clears(&[32, 128]).winner(), 256);

    project.cargo("build --release").succeeds();
    let program = std::fs::read(project.release_binary()).unwrap();
    let holds = |block| {
        program
            .windows(14)
            .any(|name| name == &format!("5twiceIfLi{block}EEEv").as_bytes()[..14])
    };
    assert_eq!([32, 256, 128].map(holds), [true, true, false]);
    let count = |text: &str| {
        program
            .windows(text.len())
            .filter(|bytes| *bytes == text.as_bytes())
            .count()
    };
    assert!(count("-arch sm_90a") >= 2, "both have Hopper's own code");
    assert_eq!(
        [".target sm_75", ".target sm_90\n"].map(count),
        [1, 1],
        "only the default has PTX"
    );
    project.set("CUDA_HOME", "scratch");
    project.set("LD_DEBUG", "libs");
    let run = Run::of(&mut project.command(project.release_binary())).succeeds();
    assert!(
        !run.says(&["double: V=256 (tuned on this device) [3.0]", "libcuda"])
            .stderr
            .contains("nvrtc")
    );
}

#[test]
#[cfg_attr(not(feature = "full"), ignore = "needs NVRTC")]
fn a_missing_device_library_or_symbol_is_no_candidates_fault() {
    let mut project = with_stand_in("cuda-missing", &["-DcuEventRecord=renamed"]);
    project
        .ktune("")
        .fails(5, &["cuEventRecord", "update the driver"]);
    Run::of(project.ktune_command("").env("STAND_IN_HAS_NO_DEVICE", "1"))
        .fails(5, &["no CUDA device", "NO_DEVICE", "nvidia-smi"]);
    project = project.with_stand_in("libcuda", &[]);
    if !Path::new("/usr/local/cuda").exists() && !Path::new("/opt/cuda").exists() {
        Run::of(project.ktune_command("").env("CUDA_HOME", "scratch"))
            .fails(5, &["cannot use NVRTC", "libnvrtc.so", "set CUDA_HOME"]);
    }
    project.write("broken/libcuda.so", "");
    project.write("broken/libcuda.so.1", "");
    project.set("LD_LIBRARY_PATH", project.root.join("broken"));
    project
        .ktune("")
        .fails(5, &["cannot load the library libcuda.so"]);
    assert!(project.journals().is_empty() && project.committed().len() == 1);
}

/// The files with this extension below `dir`, apart from those that other tests compile.
fn files_below(dir: &Path, extension: &str) -> Vec<PathBuf> {
    let left_out = ["target", "jobs", "ahead-of-time"];
    let mut files = Vec::new();
    for entry in dir.read_dir().unwrap() {
        let path = entry.unwrap().path();
        if left_out.iter().any(|name| path.ends_with(name)) {
            continue;
        }
        if path.is_dir() {
            files.extend(files_below(&path, extension));
        } else if path.extension() == Some(extension.as_ref()) {
            files.push(path);
        }
    }
    files
}

/// Collects the attributes of the sites in a file.
#[derive(Default)]
struct Sites(Vec<Tunable>);

impl syn::visit::Visit<'_> for Sites {
    fn visit_attribute(&mut self, attribute: &syn::Attribute) {
        if attribute.path().segments.last().unwrap().ident == "tunable" {
            self.0.push(attribute.parse_args().unwrap());
        }
    }
}

/// The defines of `site`, with the value at `index` in each parameter's list.
fn defines_at(site: &Tunable, index: usize) -> Vec<(String, String)> {
    let mut defines = Vec::new();
    let shape_defines = site.shape_defines.iter().map(|(define, _)| define);
    for define in site.defines.iter().chain(shape_defines) {
        let is_type = ["T", "ELEMENT"].contains(&define.name().as_str());
        let value = if is_type { "float" } else { "3" };
        defines.push((define.name(), value.to_owned()));
    }
    for param in &site.params {
        let value = &param.values[index % param.values.len()];
        defines.push((param.name(), value.to_string()));
    }
    defines
}

/// Each kernel gets the first value of every parameter, and then the second. In the examples, the
/// second chooses the tiled code.
#[test]
#[cfg_attr(not(feature = "full"), ignore = "needs NVRTC")]
fn every_cuda_kernel_in_the_repository_compiles_to_a_cubin() {
    let compile = |unit: &Unit| super::drivers::with_nvrtc("sm_90", unit);
    let below = |extension| {
        let mut files = files_below(&repository().join("examples"), extension);
        files.extend(files_below(&repository().join("tests/crates"), extension));
        files
    };
    compile(&RangeLaunch::unit()).expect("the kernel that compares outputs compiles");
    let mut compiled = BTreeSet::new();
    for file in below("rs") {
        let root = file
            .ancestors()
            .find(|dir| dir.join("Cargo.toml").exists())
            .unwrap();
        let mut sites = Sites::default();
        syn::visit::visit_file(
            &mut sites,
            &syn::parse_file(&std::fs::read_to_string(&file).unwrap()).unwrap(),
        );
        for (site, kernel) in sites
            .0
            .iter()
            .flat_map(|site| site.kernels.iter().map(move |kernel| (site, kernel)))
        {
            let path = kernel.path.value();
            // These serve both backends. Some lie beside the packages that share their source.
            let is_shared = path.starts_with("../kernels");
            let is_portable = is_shared || root.ends_with("darkroom");
            let root = if is_shared {
                file.parent().unwrap()
            } else {
                root
            };
            if !is_portable && !path.ends_with(".cu") {
                continue;
            }
            let count = if site.shape_defines.is_empty() { 2 } else { 4 };
            for index in 0..count {
                let KernelSource {
                    text: source,
                    options,
                    ..
                } = KernelSource::read(root, &path, &kernel.options).unwrap();
                let unit = Unit {
                    defines: defines_at(site, index),
                    path: path.clone(),
                    entry: kernel.entry.clone(),
                    options,
                    source,
                    tool: None,
                };
                assert!(
                    compile(&unit)
                        .unwrap()
                        .windows(5)
                        .any(|bytes| bytes == b"\0\x7fELF"),
                    "{path}"
                );
                if !is_portable {
                    compiled.insert(root.join(&path));
                }
            }
        }
    }
    assert_eq!(compiled, BTreeSet::from_iter(below("cu")));
}
