/// An element type that every enabled backend can copy.
pub trait Value: Copy + Default + Copyable {}

impl Value for f32 {}
impl Value for f64 {}
impl Value for i32 {}

#[cfg(feature = "cuda")]
use cudarc::driver::DeviceRepr as Copyable;
#[cfg(not(feature = "cuda"))]
use std::marker::Send as Copyable;

/// Somewhere to keep buffers and run work.
pub trait Device {
    /// What a tuned function launches on.
    type Queue;
    type Buffer<T: Value>;

    fn name(&self) -> ktune::Result<String>;
    fn queue(&self) -> &Self::Queue;
    fn upload<T: Value>(&self, values: &[T]) -> ktune::Result<Self::Buffer<T>>;
    fn download<T: Value>(&self, buffer: &Self::Buffer<T>) -> ktune::Result<Vec<T>>;
    /// Waits for everything enqueued so far.
    fn finish(&self) -> ktune::Result;
}

/// The CPU, for sites in plain Rust.
pub struct Host;

impl Device for Host {
    type Queue = ();
    type Buffer<T: Value> = Vec<T>;

    fn name(&self) -> ktune::Result<String> {
        Ok(format!("this {} CPU", std::env::consts::ARCH))
    }

    fn queue(&self) -> &() {
        &()
    }

    fn upload<T: Value>(&self, values: &[T]) -> ktune::Result<Vec<T>> {
        Ok(values.to_vec())
    }

    fn download<T: Value>(&self, buffer: &Vec<T>) -> ktune::Result<Vec<T>> {
        Ok(buffer.clone())
    }

    fn finish(&self) -> ktune::Result {
        Ok(())
    }
}

/// The device that a program was asked to use.
pub enum Backend {
    #[cfg(feature = "cuda")]
    Cuda(crate::Cuda),
    #[cfg(feature = "opencl")]
    OpenCl(crate::OpenCl),
}

impl Backend {
    /// Opens what the only argument names, `cuda` or `opencl`; without one, the first that is there.
    pub fn from_args() -> ktune::Result<Self> {
        let args: Vec<String> = std::env::args().skip(1).collect();
        let wanted = match args.as_slice() {
            [] => None,
            [name] if name == "cuda" || name == "opencl" => Some(name.as_str()),
            _ => return Err("expected at most one argument: `cuda` or `opencl`".into()),
        };
        #[cfg(feature = "cuda")]
        if wanted != Some("opencl")
            && let Some(device) = crate::Cuda::open()?
        {
            return Ok(Self::Cuda(device));
        }
        #[cfg(feature = "opencl")]
        if wanted != Some("cuda")
            && let Some(device) = crate::OpenCl::open()?
        {
            return Ok(Self::OpenCl(device));
        }
        let name = wanted.unwrap_or("cuda or opencl");
        Err(format!("found no {name} device, or its cargo feature is off").into())
    }
}
