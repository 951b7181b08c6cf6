//! A network with four sites, of which one takes nearly all the time, and one workload for a pass.
//!
//! It prints a checksum, and how long its first pass took. With the argument `plain` it builds the
//! file as one OpenCL program, and calls no site.

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

type Floats = Buffer<f32>;

const NARROW: usize = 128;
const WIDE: usize = 384;
const BLOCKS: usize = 3;

/// Launches `kernel` in groups of `group`, on at least `items`.
fn launch(queue: &CommandQueue, kernel: &Kernel, buffers: &[&Floats], sizes: &[usize], items: [usize; 2], group: [usize; 2]) -> ktune::Result {
    let mut launch = ExecuteKernel::new(kernel);
    unsafe {
        for buffer in buffers {
            launch.set_arg(*buffer);
        }
        for &size in sizes {
            launch.set_arg(&(size as i32));
        }
        let global = [0, 1].map(|axis| items[axis].next_multiple_of(group[axis]));
        launch.set_global_work_sizes(&global).set_local_work_sizes(&group).enqueue_nd_range(queue)?;
    }
    Ok(())
}

#[ktune::tunable(
    device = queue,
    kernels(dense = "network.cl"),
    params(GROUP_X = [16, 4, 32], GROUP_Y = [16, 1, 4], WIDTH = [1, 4, 8, 16]),
    require(outputs % WIDTH == 0),
    key(rows, inputs, outputs),
    outputs(y)
)]
fn multiply(queue: &CommandQueue, x: &Floats, weights: &Floats, y: &mut Floats, rows: usize, inputs: usize, outputs: usize) -> ktune::Result {
    launch(queue, &dense.load()?, &[x, weights, y], &[rows, inputs, outputs], [outputs / WIDTH, rows], [GROUP_X, GROUP_Y])
}

#[ktune::tunable(device = queue, kernels(centre = "network.cl"), params(LANES = [64, 4, 16]), key(rows), outputs(x))]
fn centre_rows(queue: &CommandQueue, x: &mut Floats, rows: usize) -> ktune::Result {
    launch(queue, &centre.load()?, &[x], &[NARROW], [rows * LANES, 1], [LANES, 1])
}

#[ktune::tunable(device = queue, kernels(activate = "network.cl"), params(GROUP = [256, 32]), key(len), outputs(x))]
fn squash(queue: &CommandQueue, x: &mut Floats, len: usize) -> ktune::Result {
    launch(queue, &activate.load()?, &[x], &[len], [len, 1], [GROUP, 1])
}

#[ktune::tunable(device = queue, kernels(accumulate = "network.cl"), params(GROUP = [256, 32]), key(len), outputs(total))]
fn add(queue: &CommandQueue, total: &mut Floats, x: &Floats, len: usize) -> ktune::Result {
    launch(queue, &accumulate.load()?, &[total, x], &[len], [len, 1], [GROUP, 1])
}

struct Network {
    rows: usize,
    up: Floats,
    down: Floats,
    wide: Floats,
    narrow: Floats,
}

fn pattern(len: usize) -> Vec<f32> {
    (0..len).map(|i| (i * 37 % 101) as f32 / 400.0 - 0.125).collect()
}

impl Network {
    fn pass(&mut self, queue: &CommandQueue, x: &mut Floats) -> ktune::Result {
        let rows = self.rows;
        for _ in 0..BLOCKS {
            centre_rows(queue, x, rows)?;
            multiply(queue, x, &self.up, &mut self.wide, rows, NARROW, WIDE)?;
            squash(queue, &mut self.wide, rows * WIDE)?;
            multiply(queue, &self.wide, &self.down, &mut self.narrow, rows, WIDE, NARROW)?;
            add(queue, x, &self.narrow, rows * NARROW)?;
        }
        Ok(())
    }

    fn plain_pass(&self, context: &Context, queue: &CommandQueue, x: &Floats) -> ktune::Result {
        let program = Program::create_and_build_from_source(context, include_str!("../network.cl"), "")?;
        let [dense, centre, activate, accumulate] = ["dense", "centre", "activate", "accumulate"].map(|name| Kernel::create(&program, name).unwrap());
        let Self { rows, up, down, wide, narrow } = self;
        for _ in 0..BLOCKS {
            launch(queue, &centre, &[x], &[NARROW], [rows * 64, 1], [64, 1])?;
            launch(queue, &dense, &[x, up, wide], &[*rows, NARROW, WIDE], [WIDE, *rows], [16, 16])?;
            launch(queue, &activate, &[wide], &[rows * WIDE], [rows * WIDE, 1], [256, 1])?;
            launch(queue, &dense, &[wide, down, narrow], &[*rows, WIDE, NARROW], [NARROW, *rows], [16, 16])?;
            launch(queue, &accumulate, &[x, narrow], &[rows * NARROW], [rows * NARROW, 1], [256, 1])?;
        }
        Ok(())
    }
}

#[ktune::workload(cases(rows = [64]))]
fn tune_pass(t: &ktune::Tuner<CommandQueue>, rows: usize) -> ktune::Result {
    let upload = |len| t.upload(&pattern(len));
    let (up, down) = (upload(NARROW * WIDE)?, upload(WIDE * NARROW)?);
    let (wide, narrow) = (t.zeros::<f32>(rows * WIDE)?, t.zeros::<f32>(rows * NARROW)?);
    let mut network = Network { rows, up, down, wide, narrow };
    let mut x = upload(rows * NARROW)?;
    t.tune(&mut x, |x| network.pass(t.device(), x))
}

fn main() -> ktune::Result {
    let rows = 64;
    let context = Context::from_device(&Device::new(get_all_devices(CL_DEVICE_TYPE_ALL)?[0]))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let upload = |len| -> ktune::Result<Floats> {
        let mut buffer = unsafe { Floats::create(&context, CL_MEM_READ_WRITE, len, std::ptr::null_mut())? };
        unsafe { queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &pattern(len), &[])? };
        Ok(buffer)
    };
    let (up, down) = (upload(NARROW * WIDE)?, upload(WIDE * NARROW)?);
    let mut network = Network { rows, up, down, wide: upload(rows * WIDE)?, narrow: upload(rows * NARROW)? };
    let mut x = upload(rows * NARROW)?;

    let started = std::time::Instant::now();
    if std::env::args().any(|argument| argument == "plain") {
        network.plain_pass(&context, &queue, &x)?;
    } else {
        network.pass(&queue, &mut x)?;
    }
    let mut result = vec![0.0; rows * NARROW];
    unsafe { queue.enqueue_read_buffer(&x, CL_BLOCKING, 0, &mut result, &[])? };
    let checksum: f32 = result.iter().map(|value| value.abs()).sum();
    println!("{checksum:.1} {}", started.elapsed().as_secs_f64());
    Ok(())
}
