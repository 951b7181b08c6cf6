//! A program keeps its own error types, buffers and tensors.

use ktune_tests::*;
use serde_json::Value;

/// Error types as programs have them. `Report` is built as anyhow's error is.
const ERRORS: &str = r#"
use std::{error::Error, fmt, io, rc::Rc};

pub struct Report(Box<dyn Error + Send + Sync>);

impl<E: Error + Send + Sync + 'static> From<E> for Report {
    fn from(error: E) -> Self { Self(error.into()) }
}

impl std::ops::Deref for Report {
    type Target = dyn Error + Send + Sync;
    fn deref(&self) -> &Self::Target { &*self.0 }
}

/// It has a source, and no `From<ktune::Error>`.
#[derive(Debug)]
pub struct Failed(pub io::Error);

impl fmt::Display for Failed {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result { f.write_str("the layer failed") }
}

impl Error for Failed {
    fn source(&self) -> Option<&(dyn Error + 'static)> { Some(&self.0) }
}

impl From<io::Error> for Failed {
    fn from(error: io::Error) -> Self { Self(error) }
}

pub fn fail() -> Result<(), Failed> {
    Err(Failed(io::Error::other("no room")))
}

#[derive(Debug)]
pub struct OnlyDebug(pub Rc<u8>);

pub struct Silent;
"#;

/// A workload that asserts what each way to return an error gives. It reaches no site.
const CLOSURES: &str = r#"
use crate::errors::*;
use std::error::Error;

struct Radio;

impl Radio {
    fn tune(&self, band: u8, dial: impl Fn(u8) -> Result<u8, Silent>) -> u8 {
        dial(band).unwrap_or(0)
    }
}

fn by_name(_: &mut u8) -> Result<(), Failed> { fail() }

#[ktune::workload]
fn closures(t: &ktune::Tuner<ktune::Host>) -> Result<(), String> {
    let y = &mut 0u8;
    let said = |result: ktune::Result| result.unwrap_err().to_string();
    let bound = move |_: &mut u8| -> Result<(), Box<dyn Error>> { Ok(fail()?) };
    let tuning = t.outputs(&mut *y).tolerance(0.0, 0.0);
    let chained = [
        tuning.tune(|_| -> Result<(), Report> { Ok(fail()?) }),
        t.tune(&mut *y, |_| fail()),
        t.tune(&mut *y, bound),
        t.tune(&mut *y, by_name),
        t.tune(&mut *y, |_| -> Result<(), Box<dyn Error + Send + Sync>> { Ok(fail()?) }),
    ];
    for result in chained {
        assert_eq!(said(result), "the layer failed: no room");
    }
    let compared = t.outputs(&mut *y).expected(0).compare(|_, _| fail()).tune(|_| ());
    assert_eq!(said(compared), "the layer failed: no room (from the workload's own comparison)");
    assert_eq!(said(t.tune(&mut *y, |_| Err::<(), _>(OnlyDebug(7.into())))), "OnlyDebug(7)");
    assert!(said(t.tune(&mut *y, |_| Err::<(), _>(Silent))).contains("Silent"));

    // These state no type, and so they return ktune's error.
    t.tune(&mut *y, |y| *y = 1)?;
    t.tune(&mut *y, |y| { *y = u8::try_from(2u32)?; Ok(()) })?;
    let untyped = |y: &mut u8| { *y += t.download(&1u8)?; Ok(()) };
    t.outputs(&mut *y)
        .reference(|_| fail())
        .expected(3)
        .compare(|right, found| if right == found { Ok(()) } else { Err("differs".into()) })
        .tune(untyped)?;

    let t = Radio;
    assert_eq!(t.tune(1, |band| -> Result<u8, Silent> { Ok(band + 1) }), 2);
    Err("every assertion held".into())
}
"#;

/// A plain Rust site, with one family for each kind of output.
const ON_THE_HOST: &str = r#"
use crate::errors::*;
use ktune::{Host, Storage};
use std::{error::Error, sync::Arc};

struct Matrix { data: Vec<f32>, len: usize }

impl ktune::Tensor<Host> for Matrix {
    type Values = Vec<f32>;
    fn storage(&self) -> Option<&dyn Storage<Host>> { Some(&self.data) }
    fn storage_mut(&mut self) -> Option<&mut dyn Storage<Host>> { Some(&mut self.data) }
}

/// It is immutable, and each operation replaces it.
struct Shared(Arc<[f32]>);

impl ktune::Tensor<Host> for Shared {
    type Values = Vec<f32>;

    fn download(&self) -> Result<Vec<f32>, Box<dyn Error>> {
        if self.0.first() == Some(&-1.0) {
            fail()?;
        }
        Ok(self.0.to_vec())
    }

    fn upload(&mut self, values: Vec<f32>) -> Result<(), Box<dyn Error>> {
        match fault().as_str() {
            "panic" => panic!("out of tensors"),
            "idle" => {}
            _ => self.0 = values.into(),
        }
        Ok(())
    }
}

fn fault() -> String { std::env::var("FAULT").unwrap_or_default() }

/// `V = 2` is the fastest that is right. `V = 3` adds to `y`, and `V = 4` does its worst.
#[ktune::tunable(params(V = [1, 2, 3, 4]), defines(KIND = kind))]
fn scale(kind: &str, x: &[f32], y: &mut [f32]) -> Result<(), Failed> {
    for step in 0..[600_000, 100_000, 20_000, 20_000][V - 1] {
        std::hint::black_box(step);
    }
    for (y, x) in y.iter_mut().zip(x) {
        *y = 2.0 * x + if V == 3 { *y } else { 0.0 };
    }
    match (V, kind) {
        (4, "slice") => unsafe { y.as_mut_ptr().sub(1).write_volatile(1.0) },
        (4, "matrix") => unsafe { y.as_mut_ptr().add(y.len()).write_volatile(1.0) },
        (4, _) if fault() == "error" => y[0] = -1.0,
        (4, _) => fail()?,
        _ => {}
    }
    Ok(())
}

#[ktune::workload]
fn tune_scale(t: &ktune::Tuner<Host>) -> Result<(), Report> {
    let x = t.random::<f32>(8);
    t.tune(&mut [0.0; 8][..], |y| scale("slice", &x, y))?;

    let mut matrix = Matrix { data: vec![0.0; 8], len: 8 };
    t.outputs(&mut matrix)
        .expected(x.iter().map(|x| 2.0 * x).collect())
        .tune(|y| scale("matrix", &x, &mut y.data[..y.len]))?;

    // The last element stands for memory that nothing initialises.
    let mut start = [0.0; 9];
    start[8] = std::process::id() as f32;
    t.tune(&mut Shared(start.into()), |y| -> Result<(), Report> {
        let mut values = y.0.to_vec();
        scale("shared", &x, &mut values)?;
        y.0 = values.into();
        Ok(())
    })?;

    t.tune(&mut Matrix { data: Vec::new(), len: 0 }, |y| {
        if y.len == 0 {
            *y = Matrix { data: vec![0.0; 8], len: 8 };
        }
        scale("grown", &x, &mut y.data[..y.len])
    })?;
    Ok(())
}
"#;

/// An OpenCL site on buffers that the program allocates.
const ON_A_DEVICE: &str = r#"
use crate::errors::*;
use ktune::Storage;
use opencl3::{command_queue::CommandQueue, kernel::ExecuteKernel, memory::Buffer};

struct Image { pixels: Buffer<f32>, len: usize }

impl ktune::Tensor<CommandQueue> for Image {
    type Values = Vec<f32>;
    fn storage(&self) -> Option<&dyn Storage<CommandQueue>> { Some(&self.pixels) }
    fn storage_mut(&mut self) -> Option<&mut dyn Storage<CommandQueue>> { Some(&mut self.pixels) }
}

fn image(queue: &CommandQueue, mut values: Vec<f32>) -> ktune::Result<Image> {
    use opencl3::memory::{CL_MEM_COPY_HOST_PTR, create_buffer};
    let (len, start) = (values.len(), values.as_mut_ptr().cast());
    let memory = unsafe { create_buffer(queue.context()?, CL_MEM_COPY_HOST_PTR, 4 * len, start) };
    Ok(Image { pixels: Buffer::new(memory.unwrap()), len })
}

#[ktune::tunable(device = queue, kernels(twice = "kernels/double.cl"), params(V = [1, 2, 3, 4]))]
fn double(queue: &CommandQueue, x: &Image, sums: &Image, y: &mut Image) -> Result<(), Failed> {
    let kernel = twice.load()?;
    let mut launch = ExecuteKernel::new(&kernel);
    unsafe { launch.set_arg(&x.pixels).set_arg(&sums.pixels).set_arg(&y.pixels) };
    let launched = unsafe { launch.set_global_work_size(y.len).enqueue_nd_range(queue) };
    launched.map_err(std::io::Error::other)?;
    Ok(())
}

#[ktune::workload]
fn tune_double(t: &ktune::Tuner<CommandQueue>) -> Result<(), Box<dyn std::error::Error>> {
    let x = image(t.device(), t.random(16))?;
    let sums = image(t.device(), vec![0.0; 16])?;
    let mut y = image(t.device(), vec![0.0; 16])?;
    t.outputs(&mut y).input(&x).workspace(&sums).tune(|y| double(t.device(), &x, &sums, y))?;
    Ok(())
}
"#;

/// The default needs its workspace restored. The others are faster, and each has a fault.
const KERNEL: &str = "
__kernel void twice(__global float *x, __global float *sums, __global float *y) {
    const int i = get_global_id(0);
    if (V == 1) for (volatile int spin = 0; spin < 20000; spin++) {}
    sums[i] += x[i];
    y[i] = 2 * sums[i];
    if (V == 2) y[16] = 1;
    if (V == 3) x[i] = 0;
#if V == 4
#error not this one
#endif
}
";

/// The events of one kind that belong to the family `kind` of `scale`.
fn of_family(run: &Run, event: &str, kind: &str) -> Vec<Value> {
    let mut events = run.events(event);
    events.retain(|event| event["defines"]["KIND"] == kind);
    events
}

#[test]
fn a_workload_and_its_closures_return_any_error() {
    let project = Project::host("own-errors", "mod closures; mod errors;");
    project.write("src/errors.rs", ERRORS);
    project.write("src/closures.rs", CLOSURES);
    project
        .cargo("test -- --ignored")
        .says(&["the workload failed: every assertion held"]);
}

#[test]
fn every_check_holds_for_a_programs_own_types() {
    let main = "mod device; mod errors; mod host;";
    let mut project = Project::opencl("own-types", main, KERNEL);
    project.write("src/errors.rs", ERRORS);
    project.write("src/host.rs", ON_THE_HOST);
    project.write("src/device.rs", ON_A_DEVICE);

    let run = project.json("scale --strategy brute_force").succeeds();
    for (kind, fault, is_guarded) in [
        ("slice", "wrote before the start of output", true),
        ("matrix", "wrote past the end of output", true),
        ("shared", "the layer failed: no room", false),
        ("grown", "the layer failed: no room", true),
    ] {
        let trials = of_family(&run, "trial", kind);
        let worst = trials.iter().find(|trial| trial["config"]["V"] == 4);
        let message = worst.and_then(|trial| trial["message"].as_str());
        assert!(message.is_some_and(|text| text.contains(fault)), "{run}");

        let winner = &of_family(&run, "winner", kind)[0];
        let checks = winner["checks"].to_string();
        assert_ne!(winner["config"]["V"], 3, "{run}");
        assert!(checks.contains("output-contents"), "{run}");
        assert!(checks.contains("many-launches"), "{run}");
        assert_eq!(checks.contains("guard-zones"), is_guarded, "{run}");
    }

    // The uninitialised element differs in each worker, and must not keep the journal from serving.
    let shared = "scale --only KIND=shared --strategy brute_force";
    let again = project.json(shared).succeeds();
    assert_eq!(again.measured_and_cached().0, 0, "{again}");

    project
        .json("double --strategy brute_force")
        .succeeds()
        .blames(2, "wrong", &["wrote past the end"])
        .blames(3, "wrong", &["changed the input named at src/device.rs"])
        .blames(4, "compile-error", &["not this one"]);

    for (fault, message) in [
        (
            "error",
            "`Tensor::download` of `own_types::host::Shared` failed: the layer failed",
        ),
        (
            "panic",
            "`Tensor::upload` of `own_types::host::Shared` panicked: out of tensors",
        ),
        ("idle", "still gives the values that it was to replace"),
    ] {
        project.set("FAULT", fault);
        let run = project.ktune(&format!("{shared} --fresh"));
        run.fails(6, &[message]);
    }
}
